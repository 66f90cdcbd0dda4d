"""The feed that fills a machine's guard cache, so that it can warn without calling the server."""

import re
from collections.abc import Sequence

from django.db.models import Q, QuerySet, Sum
from django.utils import timezone
from pydantic import BaseModel, Field

from memories.access import shared_across_scopes
from memories.experience.corrections import corrections_in_force
from memories.experience.failures import failures_of
from memories.experience.guard import settings_of
from memories.experience.procedures import procedures_of
from memories.experience.schemas import CorrectionOut, FailureOut, ProcedureOut
from memories.models import Memory, MemoryType
from memories.scopes import newest_changes
from projects.access import Actor
from projects.plans.entitlements import Plan, plan_of

PAGE_FAILURES = 1000
_MAX_MENTIONS = 500


class Feed(BaseModel):
    cursor: str
    changed: bool = Field(description="If false, the other fields are empty")
    captures: bool = Field(default=False, description="Whether the caller may capture just now")
    read_only: bool = Field(default=False, description="Whether the caller lacks write access")
    personal: bool = Field(default=False, description="Whether the token is a person's own")
    modes: dict[str, str] = {}
    corrections: list[CorrectionOut] = []
    procedures: list[ProcedureOut] = []
    failures: list[FailureOut] = Field(
        default=[], description="Those that changed since the cursor"
    )
    more: bool = False
    checksum: int = Field(
        default=0, description="The sum of `sequence` over every failure that warns"
    )


def feed_since(actor: Actor, cursor: str, machine: str) -> Feed:
    """The cursor holds the clock and the feed's other inputs. The checksum reveals deletions."""
    settings = settings_of(actor.project)
    newest = newest_changes(actor)
    captures = actor.can_write and plan_of(actor.project) is Plan.PRO
    head = f"{settings.clock}.{newest}.{timezone.now():%F}.{captures:d}{actor.is_person:d}"
    if cursor == head:
        return Feed(cursor=head, changed=False)
    since = int(found[0]) if (found := re.match(r"[0-9]{1,18}", cursor)) else 0
    on_machine = failures_of(actor).on_machine(machine).filter(sequence__lte=settings.clock)
    due = on_machine.filter(sequence__gt=since) if since else on_machine.warning()
    page = list(due.order_by("sequence")[:PAGE_FAILURES])
    failures = list(map(FailureOut.of, page))
    if len(page) == PAGE_FAILURES:
        return Feed(cursor=str(page[-1].sequence), changed=True, failures=failures, more=True)
    return Feed(
        cursor=head,
        changed=True,
        captures=captures,
        read_only=not actor.can_write,
        personal=actor.is_person,
        modes=settings.modes,
        corrections=[CorrectionOut.of(actor, *each) for each in corrections_in_force(actor)],
        procedures=list(map(ProcedureOut.of, procedures_of(actor))),
        failures=failures,
        checksum=on_machine.warning().aggregate(total=Sum("sequence"))["total"] or 0,
    )


def memories_mentioning(actor: Actor, programs: Sequence[str]) -> QuerySet[Memory]:
    """Shared rules and notes that may quote a command, for a caller with no local copy."""
    named = Q(pk__in=[])
    for program in programs:
        named |= (
            Q(body__icontains=program) | Q(when__icontains=program) | Q(title__icontains=program)
        )
    kinds = (MemoryType.PROCEDURAL, MemoryType.NOTE)
    saved = shared_across_scopes(actor).filter(named, type__in=kinds)
    return saved.select_related("agent", "session", "project").order_by("-pinned", "-id")[
        :_MAX_MENTIONS
    ]
