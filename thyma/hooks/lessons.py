"""The stop hook that asks the agent, once per session, whether it learned anything worth saving."""

import shlex
import time

from thyma.guard.cache import guard_cache_for
from thyma.hooks.call import HookCall
from thyma.hosts.events import BEFORE_YOU_STOP, Answer, Moment
from thyma.shared.errors import ThymaError


def ask_for_lessons(call: HookCall) -> Answer:
    session = call.session
    if call.event.moment is not Moment.STOP or call.event.was_interrupted:
        return Answer()
    if not session.lesson_due_at or session.was_asked_for_lessons or call.is_subagent:
        return Answer()
    if not guard_cache_for(call.target).captures:
        return Answer()
    try:
        seconds_ago = call.server_state.with_timeout(lambda: _seconds_since_last_write(call))
    except ThymaError:
        # The agent's write may still be in the spool. Check again at the next stop.
        return Answer()
    due_at, session.lesson_due_at = session.lesson_due_at, 0
    if seconds_ago is not None and time.time() - seconds_ago > due_at:
        return Answer()
    session.was_asked_for_lessons = True
    agent = shlex.quote(session.agent)
    return Answer(
        hand_over=f"{BEFORE_YOU_STOP} is there something that the next agent should know: a rule "
        "or decision that the user gave, or the cause of a failure that you got past? If so, save "
        f'it with `thyma practice {agent} --when "SITUATION" --then "WHAT TO DO"` or `thyma learn '
        f'{agent} "FACT"`. If not, just stop. Thyma asks only once.'
    )


def _seconds_since_last_write(call: HookCall) -> float | None:
    api = call.connect()
    reply = api.get(api.project_path("hooks", "last-write"), agent=call.session.agent)
    seconds: float | None = reply["seconds_ago"]
    return seconds
