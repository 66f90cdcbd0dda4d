"""The review queue: the same proposals as in a plan, for people, and across agents."""

from django.db.models import Count, Q, QuerySet

from agents.models import Agent
from memories.access import hidden, live
from memories.experience.protection import is_irreplaceable
from memories.models import Finding, Memory, Problem
from memories.models.memory import DISPUTED
from memories.upkeep import findings, planning
from memories.upkeep.compaction_notices import recount
from memories.upkeep.planning import Proposal
from projects.access import Actor
from projects.errors import NotFound

# Each finding is checked against both its memories, and an import can leave tens of thousands.
QUICKLY_COUNTED = 300


def _readable(actor: Actor, found: QuerySet[Finding]) -> QuerySet[Finding]:
    return found.exclude(first__in=hidden(actor)).exclude(second__in=hidden(actor))


def _involving(agent: Agent | None, actor: Actor) -> QuerySet[Finding]:
    assert actor.bound_agent_id is None, "The queue shows every agent's episodes."
    found = _readable(actor, findings.current_findings(actor.project))
    if agent:
        found = found.filter(Q(first__agent=agent) | Q(second__agent=agent))
    return found.select_related("first__agent", "second__agent")


def open_counts(actor: Actor, agent: Agent | None = None) -> dict[str, int]:
    return _by_problem(_involving(agent, actor).filter(kept_at=None))


def quick_counts(actor: Actor) -> tuple[dict[str, int], bool]:
    """Counts of the newest open findings, and whether older ones were left uncounted."""
    unresolved = _readable(actor, actor.project.findings.filter(kept_at=None)).order_by("-id")
    newest = list(unresolved.values_list("pk", flat=True)[: QUICKLY_COUNTED + 1])
    counts = _by_problem(_involving(None, actor).filter(pk__in=newest[:QUICKLY_COUNTED]))
    has_older = len(newest) > QUICKLY_COUNTED
    return (open_counts(actor), False) if has_older and not counts else (counts, has_older)


def _by_problem(found: QuerySet[Finding]) -> dict[str, int]:
    return dict(found.values_list("problem").annotate(Count("pk")))


def disputed(actor: Actor, agent: Agent | None = None) -> QuerySet[Memory]:
    memories = live(actor).filter(DISPUTED).select_related("agent").order_by("-id")
    return memories.filter(agent=agent) if agent else memories


def open_pairs(actor: Actor, agent: Agent | None, problem: Problem) -> QuerySet[Finding]:
    return _involving(agent, actor).filter(kept_at=None, problem=problem).order_by("-id")


def kept(actor: Actor, agent: Agent | None) -> QuerySet[Finding]:
    return _involving(agent, actor).exclude(kept_at=None).order_by("-kept_at", "-id")


def proposal_of(finding: Finding) -> Proposal:
    memories = sorted({finding.first, finding.second}, key=findings.written_at)
    if finding.problem == Problem.UNCONFIRMED:
        why = "Thyma took this from a prompt, by rules that often misread. Was it meant to last?"
        return Proposal(Problem.UNCONFIRMED, why, memories)
    if protected := next(filter(is_irreplaceable, reversed(memories)), None):
        return Proposal(Problem(finding.problem), "", memories, protected)
    if finding.problem == Problem.CONFLICT:
        return Proposal(Problem.CONFLICT, "", memories, memories[-1])
    fullest = max(memories, key=planning.descriptiveness)
    return Proposal(Problem(finding.problem), "", memories, fullest)


def single_proposals(actor: Actor, agent: Agent | None, problem: Problem) -> list[Proposal]:
    """Outdated and recurring memories depend on the date, so they are computed on request."""
    memories = live(actor).select_related("agent")
    among = memories.filter(agent=agent) if agent else memories
    is_outdated = problem is Problem.OUTDATED
    propose = planning.propose_outdated if is_outdated else planning.propose_recurring
    return list(propose(among, findings.kept_pairs(actor.project)))


def ask_to_confirm(actor: Actor, memory_id: str) -> None:
    """Ask about a correction that a hook of release 1 captured."""
    rule = live(actor).get(public_id=memory_id)
    actor.project.findings.get_or_create(
        first=rule,
        second=rule,
        first_hash=rule.content_hash,
        second_hash=rule.content_hash,
        defaults={"problem": Problem.UNCONFIRMED},
    )


def reopen(actor: Actor, finding_id: int) -> int:
    """Reverse a decision to keep. Returns how many entries of the kept list it covered."""
    actor.require_person("review memories")
    finding = _readable(actor, actor.project.findings.filter(pk=finding_id)).first()
    if finding is None:
        raise NotFound("That decision is gone: it was taken back, or its memories were erased.")
    count = 1
    if finding.problem == Problem.RECURRING:
        # One episode alone does not recur, so it would not come back without the others.
        together = actor.project.findings.filter(problem=finding.problem, kept_at=finding.kept_at)
        count, _ = _readable(actor, together).delete()
    elif finding.problem != Problem.UNCONFIRMED and finding.first_id == finding.second_id:
        finding.delete()
    else:
        finding.kept_at = None
        finding.save(update_fields=["kept_at"])
    recount(actor.project)
    return count
