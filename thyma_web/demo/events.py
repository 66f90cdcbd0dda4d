"""Replaying the demo's past in order, so that nothing is served before it was written."""

from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db.models import Case, F, Q, QuerySet, When
from django.utils import timezone

from agents.models import WorkSession
from inbox.models import Mailbox, Message, Request
from memories.models import BriefingLog, Serving, WarningLog
from projects.models import Project


class Event(NamedTuple):
    hours_ago: float
    happen: Callable[[], object]


def replay(project: Project, events: Iterable[Event]) -> None:
    for event in sorted(events, key=lambda each: -each.hours_ago):
        started = timezone.now()
        event.happen()
        _backdate(project, started, timedelta(hours=event.hours_ago))


def _backdate(project: Project, started: datetime, age: timedelta) -> None:
    dated: list[tuple[QuerySet[Any], str]] = [
        (project.memories.all(), "created_at updated_at reinforced_at deleted_at"),
        (project.changes.all(), "created_at"),
        (project.tokens.all(), "last_used_at"),
        (project.agents.all(), "last_read_at last_write_at"),
        (project.files.all(), "reported_at tidied_at"),
        (project.failures.all(), "last_failed_at solved_at"),
        (project.warning_counts.all(), "last_fired_at"),
        (WorkSession.objects.filter(agent__project=project), "started_at last_active_at closed_at"),
        (BriefingLog.objects.filter(project=project), "created_at"),
        (Serving.objects.filter(project=project), "served_at"),
        (WarningLog.objects.filter(warning__project=project), "created_at"),
        (Mailbox.objects.filter(project=project), "used_at"),
        (Message.objects.filter(thread__project=project), "created_at delivered_at read_at"),
        (Request.objects.filter(agent__project=project), "created_at seen_at closed_at"),
    ]
    for rows, names in dated:
        is_new = {name: Q((f"{name}__gte", started)) for name in names.split()}
        rows.filter(Q(*is_new.values(), _connector=Q.OR)).update(
            **{n: Case(When(new, then=F(n) - age), default=F(n)) for n, new in is_new.items()}
        )
