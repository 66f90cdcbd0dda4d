"""Compaction, which also closes the inbox request that asked for it."""

from django.db import transaction

from agents.access import access_own_agent
from agents.models import Agent
from inbox.models import RequestKind
from inbox.requests import finish_request
from memories.upkeep import compacting
from memories.upkeep.compacting import Compacted
from memories.upkeep.plan_format import CompactionPlan
from memories.upkeep.planning import make_plan
from projects.access import Actor


def propose(actor: Actor, agent_name: str) -> CompactionPlan:
    """Make a plan. An empty plan also dismisses the agent's compaction notices."""
    plan = make_plan(actor, access_own_agent(actor, agent_name))
    if not plan.steps and actor.can_write:
        dismiss(actor, agent_name)
    return plan


@transaction.atomic
def apply(
    actor: Actor, agent_name: str, plan: CompactionPlan, *, dry_run: bool = False
) -> Compacted:
    done = compacting.apply_plan(actor, agent_name, plan)
    summary = (
        f"Replaced {len(done.replaced):,}, deleted {len(done.deleted):,}, "
        f"wrote {len(done.created):,} and kept {len(done.kept):,}."
    )
    agent = access_own_agent(actor, agent_name)
    finish_request(agent, RequestKind.COMPACT, summary=summary, memory_ids=done.created)
    if dry_run:
        transaction.set_rollback(True)
        done.change = None
    return done


@transaction.atomic
def dismiss(actor: Actor, agent_name: str) -> Agent:
    agent = compacting.dismiss_notices(actor, agent_name)
    finish_request(agent, RequestKind.COMPACT, summary="There was nothing to do.")
    return agent
