"""What an agent was told in one session, when and why."""

from collections import defaultdict
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import QuerySet, Value

from agents.models import WorkSession
from memories.access import hidden, visible_revisions
from memories.history import contents_of
from memories.impact.briefings import WORTH_COUNTING, estimate_tokens
from memories.impact.period import readable
from memories.models import BriefingLog, Memory, Revision, Serving, WarningLog
from memories.models.serving import Route
from projects.access import Actor
from thyma.shared.text.feedback import Verdict


@dataclass(frozen=True)
class Told:
    # With the text that it had then, if that is known. Never save it.
    memory: Memory
    reason: str
    has_changed: bool
    # The latest feedback on it since the session began, of the caller or one of their agents.
    verdict: str
    verdict_agent: str | None


@dataclass(frozen=True)
class Moment:
    at: datetime
    told: list[Told]
    # One of these two is set.
    briefing: BriefingLog | None = None
    warning: WarningLog | None = None

    @property
    def tokens(self) -> int:
        return estimate_tokens(self.briefing.size) if self.briefing else 0


def moment_keys(actor: Actor, session: WorkSession) -> QuerySet[Any, tuple[datetime, bool, int]]:
    """For pagination, oldest first: each moment's time, whether it is a warning, and its key."""
    briefings = BriefingLog.objects.filter(WORTH_COUNTING, session=session).exclude(
        route=Route.WARNING
    )
    warnings = WarningLog.objects.filter(session=session).exclude(warning__memory__in=hidden(actor))
    first, second = (
        rows.annotate(is_warning=Value(is_warning)).values_list("created_at", "is_warning", "id")
        for rows, is_warning in ((briefings, False), (warnings, True))
    )
    return first.union(second, all=True).order_by("created_at", "id")


def load_moments(
    actor: Actor, session: WorkSession, keys: Sequence[tuple[datetime, bool, int]]
) -> list[Moment]:
    briefings = BriefingLog.objects.in_bulk([pk for _, is_warning, pk in keys if not is_warning])
    warnings = WarningLog.objects.select_related("warning").in_bulk(
        [pk for _, is_warning, pk in keys if is_warning]
    )
    servings = list(Serving.objects.filter(briefing__in=briefings).order_by("id"))
    wanted = [each.memory_id for each in servings]
    wanted += filter(None, (each.warning.memory_id for each in warnings.values()))
    memories = readable(actor).in_bulk(wanted)
    verdicts = _own_verdicts(actor, session, list(memories))

    times = [(each.memory_id, briefings[each.briefing_id].created_at) for each in servings]
    times += [(each.warning.memory_id or 0, each.created_at) for each in warnings.values()]
    earlier = _as_they_were(actor, [(memories[key], at) for key, at in times if key in memories])

    def told(memory: Memory, at: datetime, reason: str = "") -> Told:
        then = earlier.get((memory.pk, at)) if memory.updated_at > at else memory
        has_changed = then is None or then.content_hash != memory.content_hash
        return Told(then or memory, reason, has_changed, *verdicts.get(memory.pk, ("", None)))

    moments = []
    for at, is_warning, pk in keys:
        if is_warning and pk in warnings:
            memory = memories.get(warnings[pk].warning.memory_id)
            moments.append(Moment(at, [told(memory, at)] if memory else [], warning=warnings[pk]))
        elif not is_warning and pk in briefings:
            served = [
                told(memories[each.memory_id], at, each.get_reason_display())
                for each in servings
                if each.briefing_id == pk and each.memory_id in memories
            ]
            moments.append(Moment(at, served, briefing=briefings[pk]))
    return moments


def _as_they_were(
    actor: Actor, told: Sequence[tuple[Memory, datetime]]
) -> dict[tuple[int, datetime], Memory]:
    """Those that were reworded since, if the caller may read the text that they had then."""
    if not (reworded := [(memory, at) for memory, at in told if memory.updated_at > at]):
        return {}
    revisions = visible_revisions(actor).filter(memory__in={memory for memory, _ in reworded})
    history = defaultdict(list)
    columns = ("memory", "change__created_at", "version", "state__content_hash")
    for key, *revision in revisions.order_by("-id").values_list(*columns):
        history[key].append(revision)
    # A hook warns of its own machine's failure before the server has stored its first version.
    hashes = [
        next(
            (text for made_at, version, text in history[m.pk] if made_at <= at or version == 1), ""
        )
        for m, at in reworded
    ]
    contents = contents_of([(m, text) for (m, _), text in zip(reworded, hashes, strict=True)])
    found = {}
    for (memory, at), content in zip(reworded, contents, strict=True):
        if content:
            found[memory.pk, at] = copy(memory)
            found[memory.pk, at].set_content(content)
    return found


def _own_verdicts(
    actor: Actor, session: WorkSession, memory_ids: list[int]
) -> dict[int, tuple[str, str | None]]:
    rated = Revision.objects.filter(
        memory__in=memory_ids,
        change__user=actor.user,
        change__action__in=[verdict.value for verdict in Verdict],
        change__created_at__gte=session.started_at,
        change__undone_by=None,
    )
    rows = rated.order_by("id").values_list("memory", "change__action", "change__agent__name")
    return {memory_id: (verdict, agent) for memory_id, verdict, agent in rows}
