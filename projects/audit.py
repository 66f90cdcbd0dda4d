"""The audit log of changes to access and settings. It holds names and IDs, never memory text."""

from typing import Any

from django.db.models import QuerySet

from projects.access import Actor, Caller
from projects.models import AuditEvent, Project


def record_event(
    caller: Caller | None, project: Project | None, action: str, target: str = "", **details: Any
) -> None:
    """Add an audit event. `caller` is None if the server itself acted."""
    # Admins read the log, and must learn nothing of personal memories.
    if project and project.is_personal:
        return
    AuditEvent.objects.create(
        project=project,
        user=caller.user if caller else None,
        token=caller.token if caller else None,
        action=action,
        target=target,
        details=details,
    )


def events_of(actor: Actor) -> QuerySet[AuditEvent]:
    """Newest first."""
    actor.require_owner("read the audit log")
    events = actor.project.audit_events.select_related("user", "token")
    return events.order_by("-created_at", "-id")
