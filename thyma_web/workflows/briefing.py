"""A briefing: the context for a task, with the notices that wait for the agent."""

from dataclasses import dataclass

from inbox.notices import notice_lines
from memories import search
from memories.context import Context, ContextRequest, choose_context
from memories.models.serving import Route
from memories.serving import log_serving
from memories.upkeep import notice_text
from projects.access import Actor
from projects.plans.entitlements import plan_status_of
from thyma.shared.text.display import counted


@dataclass(frozen=True)
class Briefing:
    context: Context
    # Changes to memories that were served before, and advice to compact.
    upkeep: list[str]
    mail: list[str]
    # The plan's expiry, and why the context is empty if that is not for lack of matches.
    warnings: list[str]

    @property
    def notice(self) -> str:
        return "\n".join([*self.upkeep, *self.mail, *self.warnings])


def deliver_briefing(
    actor: Actor, request: ContextRequest, *, advise: bool = True, notify: bool = True
) -> Briefing:
    """Logs the memories as served, and marks the notices as delivered.

    Without `advise`, it leaves out the advice to compact. Without `notify`, all notices wait.
    """
    context = choose_context(actor, request)
    agent, name = context.agent, request.agent_name
    # Notices and mail are for the team's own sessions, not for an end user's conversation.
    notify = notify and not actor.end_user
    upkeep = notice_text.notice_lines(actor, agent, name, advise=advise) if notify else []
    mail = notice_lines(actor, agent) if notify else []
    log_serving(
        actor,
        agent,
        name,
        context.served,
        route=_route_of(request),
        size=len(context.prompt_block.encode()),
        reasons={found.memory: found.reason for found, _ in context.verdicts},
    )
    return Briefing(context, upkeep, mail, _warnings(actor, request, context))


def preview_briefing(actor: Actor, request: ContextRequest) -> Briefing:
    """What `deliver_briefing` would return, without recording anything."""
    context = choose_context(actor, request)
    upkeep = notice_text.notice_lines(actor, context.agent, request.agent_name, deliver=False)
    mail = notice_lines(actor, context.agent, deliver=False)
    return Briefing(context, upkeep, mail, _warnings(actor, request, context))


def _route_of(request: ContextRequest) -> Route:
    if not request.from_hook:
        return Route.CONTEXT
    return Route.HOOK if request.task else Route.START


def _warnings(actor: Actor, request: ContextRequest, context: Context) -> list[str]:
    if request.from_hook:
        return []
    return _plan_warning(actor) + _why_empty(context, request.budget)


def _plan_warning(actor: Actor) -> list[str]:
    """Only for an owner's personal token: an agent could not act on the warning."""
    warning = plan_status_of(actor.project).warning if actor.is_owner and actor.is_person else ""
    return [f"{warning} See `thyma plan`."] if warning else []


def _why_empty(context: Context, budget: int) -> list[str]:
    """A warning if the budget or a missing embedding model may be why the briefing is empty."""
    if context.served:
        return []
    if context.omitted:
        relevant = counted(context.omitted, "relevant memory", "relevant memories")
        return [f"{relevant} left out: a budget of {budget:,} characters is too small."]
    if search.is_keyword_only():
        return ["Searched by keyword only, without the embedding model. See `thyma status`."]
    return []
