"""Telling the database errors that a caller can be told about from those that are bugs."""

from django.db import InterfaceError, OperationalError
from django.http import HttpRequest
from psycopg.errors import ForeignKeyViolation

from projects.errors import NotFound, Refusal
from projects.models import Project
from projects.outages import explain_outage
from thyma_web.middleware.thread_limits import PROJECT_KEY


def explain_database_error(request: HttpRequest, error: BaseException) -> Refusal | None:
    """None for a bug, which must not look like an outage: clients queue and retry after one."""
    if isinstance(error, OperationalError | InterfaceError):
        return explain_outage(error)
    if isinstance(error.__cause__, ForeignKeyViolation) and _is_project_deleted(request):
        return NotFound("The project was deleted before that was saved.", code="project_not_found")
    return None


def _is_project_deleted(request: HttpRequest) -> bool:
    key = request.META.get(PROJECT_KEY)
    return key is not None and not Project.with_personal.filter(pk=key).exists()
