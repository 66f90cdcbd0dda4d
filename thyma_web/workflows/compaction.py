"""Compaction, which also closes the inbox request that asked for it."""

from collections.abc import Sequence

from django.db import transaction

from agents.access import access_own_agent, acting_agent
from agents.models import Agent
from inbox.models import RequestKind, RequestState
from inbox.requests import finish_request
from memories.upkeep import compacting
from memories.upkeep.compacting import Compacted
from memories.upkeep.findings import own_conflicts
from memories.upkeep.plan_format import CompactionPlan
from memories.upkeep.planning import make_plan
from projects.access import Actor
from thyma.shared.text.display import counted
from thyma_web.workflows.attribution import doer


def propose(actor: Actor, agent_name: str) -> CompactionPlan:
    """Make a plan. An empty plan also dismisses the agent's compaction notices."""
    plan = make_plan(actor, access_own_agent(actor, agent_name))
    if not plan.steps and actor.can_write:
        with transaction.atomic():
            agent = compacting.dismiss_notices(actor, agent_name)
            # A plan leaves out a conflict that only a person can settle.
            state = RequestState.FAILED if _open_conflicts(agent) else RequestState.DONE
            _finish(actor, agent, "found nothing to compact", state=state)
    return plan


@transaction.atomic
def apply(
    actor: Actor, agent_name: str, plan: CompactionPlan, *, dry_run: bool = False
) -> Compacted:
    done = compacting.apply_plan(actor, agent_name, plan)
    summary = (
        f"applied a plan that replaced {len(done.replaced):,}, deleted {len(done.deleted):,}, "
        f"wrote {len(done.created):,} and kept {len(done.kept):,}"
    )
    agent = access_own_agent(actor, agent_name)
    if plan.steps or not _open_conflicts(agent):
        _finish(actor, agent, summary, memory_ids=done.created)
    else:
        _finish(actor, agent, "applied an empty plan", state=RequestState.DECLINED)
    if dry_run:
        transaction.set_rollback(True)
        done.change = None
    return done


@transaction.atomic
def dismiss(actor: Actor, agent_name: str) -> Agent:
    agent = compacting.dismiss_notices(actor, agent_name)
    is_own = acting_agent(actor) == agent
    state = RequestState.DECLINED if is_own else RequestState.CANCELLED
    _finish(actor, agent, "dismissed the notice without compacting", state=state)
    return agent


def _open_conflicts(agent: Agent) -> int:
    """Not those of private memories, since the whole project reads an outcome."""
    return own_conflicts(agent.project).filter(first__agent=agent, first__private=False).count()


def _finish(
    actor: Actor,
    agent: Agent,
    what: str,
    *,
    state: RequestState = RequestState.DONE,
    memory_ids: Sequence[str] = (),
) -> None:
    summary = f"{doer(actor, agent)} {what}."
    if count := _open_conflicts(agent):
        summary += f" Still open in Review: {counted(count, 'conflict')}."
    finish_request(agent, RequestKind.COMPACT, summary=summary, memory_ids=memory_ids, state=state)
