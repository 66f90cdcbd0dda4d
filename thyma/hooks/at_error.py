"""The hook at an error: show the memories that are surely about it. The output is not stored."""

from thyma.guard.cache import guard_cache_for
from thyma.guard.failures.classify import INTERRUPTED
from thyma.guard.paths import Workspace
from thyma.guard.shell.parser import parse_script
from thyma.hooks.at_hand import ask_server, is_first_time, show
from thyma.hooks.call import HookCall
from thyma.hosts.events import Answer, Event, Moment
from thyma.offline.by_error import about_error
from thyma.offline.context import lines_for
from thyma.shared.guard.error_lines import telling_lines
from thyma.shared.guard.tools import READ_ONLY_PROGRAMS

_MAX_COMMAND_LENGTH = 32_000


def recall_at_error(call: HookCall) -> Answer:
    event = call.event
    if event.moment is not Moment.AFTER_TOOL or call.is_duplicate or not _may_have_failed(event):
        return Answer()
    workspace = Workspace(str(call.target.worktree), call.target.environment.get("HOME", ""))
    output = workspace.shorten_all(event.output)
    if not (lines := telling_lines(output, has_failed=bool(event.exit_code))):
        return Answer()
    # Only the server has teammates' episodes.
    ranked = ask_server(call, error_lines=lines)
    if ranked is None:
        copy = guard_cache_for(call.target).copy
        ranked = about_error(lines_for(call.target, copy, call.session.agent), lines)
    if not (ranked and is_first_time(call, ranked, *sorted(each["id"] for each in ranked))):
        return Answer()
    return Answer(context=show(call, ranked, heading="Thyma, about this error:", route="error"))


def _may_have_failed(event: Event) -> bool:
    if not (event.command and event.output) or event.exit_code in INTERRUPTED:
        return False
    if event.exit_code:
        return True
    # `pytest | tail` exits with 0 however red the tests are. `cat old.log | tail` runs nothing.
    return any(
        (call.is_masked or event.exit_code is None)
        and not call.is_wrapper
        and call.program not in (*READ_ONLY_PROGRAMS, "git", "gh", "nl")
        for call in parse_script(event.command[:_MAX_COMMAND_LENGTH]).calls
    )
