"""Users' corrections. Each is stored as a procedural memory, with no table of its own."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from django.db.models import QuerySet
from django.utils import timezone

from agents.writes import ensure_agent
from memories.access import SHARED, live, shared_across_scopes, visible
from memories.experience.models import CORRECTION
from memories.journal import Event, Journal, record
from memories.models import Action, Memory, MemoryType
from memories.models.memory import Content
from memories.scopes import scope_ids
from memories.writes.drafts import clean_cues, merge_cues
from memories.writes.late import (
    backdate_replacement,
    refuse_if_hidden_since,
    refuse_if_purged_since,
)
from memories.writes.write import store
from projects.access import Actor
from projects.errors import Invalid
from projects.validation import Redactor
from thyma.shared.guard.corrections import SCOPE_LENGTH, TERM_LENGTH, Correction


@dataclass(frozen=True)
class Corrected:
    change: str | None
    id: str
    is_new: bool
    replaced: list[str] = field(default_factory=list)


def corrections_of(actor: Actor) -> list[tuple[Memory, Correction]]:
    """The project's own, oldest first."""
    return _read(live(actor).filter(SHARED))


def corrections_in_force(actor: Actor) -> list[tuple[Memory, Correction]]:
    """Those of every scope, nearest last, without any that a nearer one contradicts or repeats."""
    found = _read(shared_across_scopes(actor))
    in_force: list[tuple[Memory, Correction]] = []
    for project_id in scope_ids(actor):
        nearer = [each for _, each in in_force]
        in_force[:0] = [
            (rule, correction)
            for rule, correction in found
            if rule.project_id == project_id
            and not any(each.replaces(correction) or correction.replaces(each) for each in nearer)
        ]
    return in_force


def _read(memories: QuerySet[Memory]) -> list[tuple[Memory, Correction]]:
    rules = memories.filter(source=CORRECTION).select_related("agent", "project").order_by("id")
    read = ((rule, Correction.from_rule(rule.body, rule.tags)) for rule in rules)
    return [(rule, correction) for rule, correction in read if correction]


def _clean(correction: Correction) -> Correction:
    wrong, right = (
        Redactor().clean_line((term or "").replace("`", ""), name, TERM_LENGTH) or None
        for name, term in (("wrong", correction.wrong), ("right", correction.right))
    )
    if wrong == right:
        raise Invalid("A correction needs a wrong term, a right one, or two that differ.")
    scope = Redactor().clean_line(correction.scope, "scope", SCOPE_LENGTH)
    return replace(correction, wrong=wrong, right=right, scope=scope)


def correct(
    actor: Actor,
    agent_name: str,
    submitted: Correction,
    *,
    cues: Sequence[str] = (),
    reported: bool = False,
    written_at: datetime | None = None,
) -> Corrected:
    """Store a correction, or reinforce it if it is a repeat. It replaces any that it contradicts.

    `reported` means that an agent relayed it, and Thyma did not see the user type it. A queued
    correction (one with `written_at`) changes nothing if it was contradicted or removed since.
    """
    with record(actor, Action.CORRECT) as journal:
        correction = _clean(submitted)
        agent = journal.agent = ensure_agent(actor, agent_name)
        correction = replace(correction, reported_by=agent.name if reported else "")
        earlier = [each for each in corrections_of(actor) if correction.replaces(each[1])]
        if written_at and (later := _overruled_since(actor, correction, written_at)):
            return Corrected(None, later.public_id, is_new=False)
        at = written_at or timezone.now()
        new = Memory(
            project=actor.project,
            agent=agent,
            type=MemoryType.PROCEDURAL,
            source=CORRECTION,
            tags=sorted([CORRECTION, correction.type.value]),
            cues=clean_cues(cues, Redactor()),
            created_at=at,
            updated_at=at,
            reinforced_at=at,
        )
        new.set_content(Content(when=correction.when, body=correction.then))
        summary = correction.summary.casefold()
        if written_at:
            refuse_if_purged_since(actor.project, summary, written_at)
            refuse_if_hidden_since(new, written_at)
        repeated = (
            rule
            for rule, each in earlier
            # A correction typed by the user replaces an agent's report of it.
            if each.summary.casefold() == summary and (reported or not each.reported_by)
        )
        same = next(repeated, None)
        if same:
            same.cues = merge_cues(same.cues, new.cues)
            same.times_written += 1
            same.reinforced_at = max(same.reinforced_at, at)
            journal.save([same], Event.REPEATED)
        new.cues = new.cues or merge_cues(*(rule.cues for rule, _ in earlier))
        rule = same or store_with_source(journal, new, new.content)
        outdated = [each for each, _ in earlier if each != rule]
        for each in outdated:
            journal.replace(each, rule)
        if written_at:
            backdate_replacement(outdated, written_at)
    return Corrected(journal.change_id, rule.public_id, not same, list(map(str, outdated)))


def _overruled_since(actor: Actor, correction: Correction, at: datetime) -> Memory | None:
    """A later correction that contradicts this one, or this one's rule if it was removed later."""
    summary = correction.summary.casefold()
    current = corrections_of(actor)
    if any(each.summary.casefold() == summary for _, each in current):
        return None
    for rule, each in current:
        is_later = max(rule.updated_at, rule.reinforced_at) > at
        if is_later and (correction.replaces(each) or each.replaces(correction)):
            return rule
    for rule in visible(actor).filter(SHARED, source=CORRECTION, deleted_at__gt=at):
        if (
            read := Correction.from_rule(rule.body, rule.tags)
        ) and read.summary.casefold() == summary:
            return rule
    return None


def store_with_source(journal: Journal, memory: Memory, content: Content) -> Memory:
    """Store the memory. If it repeats an existing one, that one takes its `source`."""
    memory.set_content(content)
    stored, _ = store(journal, [memory])[0]
    if stored.source != memory.source:
        stored.source = memory.source
        Memory.objects.filter(pk=stored.pk).update(source=memory.source)
    return stored
