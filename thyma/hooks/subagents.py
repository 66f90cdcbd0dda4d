"""Subagents. Each has its own record of what it was told, and shares its parent's work session."""

from dataclasses import replace

from thyma.client.records import short_digest
from thyma.client.tool_session import ToolSession
from thyma.hooks.call import HookCall, LiveSession
from thyma.hosts.base import Host
from thyma.hosts.events import Event, Moment


def attribute(host: Host, event: Event, parent: LiveSession) -> Event:
    """Add what only the parent's earlier events reveal: whose event this is, and the task."""
    if event.moment is Moment.DELEGATE:
        parent.tasks[event.prompt] = None
    elif event.moment in (Moment.PROMPT, Moment.STOP) and not event.subagent_id:
        parent.tasks.clear()
    if not host.marks_subagents:
        return _by_timing(event, parent)
    # Of several that start together, none says which task is its own. Its transcript will.
    if event.moment is Moment.SUBAGENT_START and len(parent.tasks) == 1:
        return replace(event, prompt=parent.tasks.popitem()[0])
    return event


def _by_timing(event: Event, parent: LiveSession) -> Event:
    """The parent waits for its subagents, so what happens until the last one returns is theirs."""
    running = parent.record.waits_for
    task_id = short_digest(event.session, event.prompt)
    if event.moment is Moment.DELEGATE:
        parent.record.delegations += not running
        parent.record.waits_for = list(dict.fromkeys([*running, task_id]))
    elif event.moment is Moment.SUBAGENT_STOP:
        parent.tasks.pop(event.prompt, None)
        parent.record.waits_for = [each for each in running if each != task_id]
    elif event.moment in (Moment.SESSION_START, Moment.PROMPT, Moment.STOP):
        parent.record.waits_for = []
    elif running:
        subagent_id = f"{event.session} {parent.record.delegations}"
        task = "\n".join(parent.tasks)
        return replace(event, is_subagent=True, subagent_id=subagent_id, prompt=task)
    return event


def new_subagent(parent: ToolSession) -> ToolSession:
    return ToolSession(
        parent.host,
        parent.id,
        parent.agent,
        began_in=parent.began_in,
        is_subagent=True,
        corrections=parent.corrections.copy(),
    )


def new_task(call: HookCall) -> str:
    """The subagent's task, if it has not yet been briefed for it."""
    event, session = call.event, call.session
    if call.is_duplicate or (session.knows_task and event.moment is not Moment.PROMPT):
        return ""
    task = event.prompt or call.host.subagent_task(event)
    session.knows_task |= bool(task)
    return task
