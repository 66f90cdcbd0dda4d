"""At a stop: asking once for what the next agent should know, if there may be something."""

import shlex
import time

from thyma.guard.cache import guard_cache_for
from thyma.hooks.call import HookCall
from thyma.hosts.events import BEFORE_YOU_STOP, Answer, Moment
from thyma.shared.errors import ThymaError


def ask_for_lessons(visit: HookCall) -> Answer:
    session = visit.session
    if visit.event.moment is not Moment.STOP or visit.event.was_interrupted:
        return Answer()
    if not session.lesson_due_at or session.was_asked_for_lessons or visit.event.is_subagent:
        return Answer()
    if not guard_cache_for(visit.target).captures:
        return Answer()
    try:
        seconds_ago = visit.news.in_time(lambda: _seconds_since_last_write(visit))
    except ThymaError:
        # The answer may be waiting in the queue. The next stop looks again.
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


def _seconds_since_last_write(visit: HookCall) -> float | None:
    api = visit.connect()
    reply = api.get(api.project_path("hooks", "last-write"), agent=visit.session.agent)
    seconds: float | None = reply["seconds_ago"]
    return seconds
