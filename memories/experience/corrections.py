"""A user's corrections. Each is a rule of the store, and nothing else."""

from dataclasses import dataclass, field, replace

from django.utils import timezone

from agents.roster import ensure_agent
from memories.access import SHARED, live
from memories.journal import Event, Journal, record
from memories.models import Action, Memory, MemoryType
from memories.models.experience import CORRECTION
from memories.models.memory import Content
from memories.writing import store
from projects.access import Actor
from projects.errors import Invalid
from projects.intake import Redactor
from thyma.guard.corrections import SCOPE_LENGTH, TERM_LENGTH, Correction


@dataclass(frozen=True)
class Corrected:
    change: str | None
    id: str
    is_new: bool
    replaced: list[str] = field(default_factory=list)


def corrections_of(actor: Actor) -> list[tuple[Memory, Correction]]:
    """Oldest first."""
    rules = live(actor).filter(SHARED, source=CORRECTION).select_related("agent")
    read = ((rule, Correction.read(rule.body, rule.tags)) for rule in rules.order_by("id"))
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
    actor: Actor, agent_name: str, typed: Correction, *, reported: bool = False
) -> Corrected:
    """Said again, it is reinforced. It replaces any earlier one that it contradicts.

    `reported` means that the agent passes it on, and Thyma has not seen the user type it.
    """
    with record(actor, Action.CORRECT) as journal:
        correction = _clean(typed)
        agent = journal.agent = ensure_agent(actor, agent_name)
        correction = replace(correction, reported_by=agent.name if reported else "")
        earlier = [each for each in corrections_of(actor) if correction.replaces(each[1])]
        summary = correction.summary.casefold()
        repeated = (
            rule
            for rule, each in earlier
            # The user's own word takes the place of an agent's report of it.
            if each.summary.casefold() == summary and (reported or not each.reported_by)
        )
        same = next(repeated, None)
        if same:
            same.times_written, same.reinforced_at = same.times_written + 1, timezone.now()
            journal.save([same], Event.REPEATED)
        rule = same or store_as(
            journal,
            Memory(
                project=actor.project,
                agent=agent,
                type=MemoryType.PROCEDURAL,
                source=CORRECTION,
                tags=sorted([CORRECTION, correction.type.value]),
            ),
            Content(when=correction.when, body=correction.then),
        )
        outdated = [each for each, _ in earlier if each != rule]
        for each in outdated:
            journal.replace(each, rule)
    return Corrected(journal.change_id, rule.public_id, not same, list(map(str, outdated)))


def store_as(journal: Journal, memory: Memory, content: Content) -> Memory:
    """If its agent had written these very words before, that memory takes on the source."""
    memory.set_content(content)
    stored, _ = store(journal, [memory])[0]
    if stored.source != memory.source:
        stored.source = memory.source
        Memory.objects.filter(pk=stored.pk).update(source=memory.source)
    return stored
