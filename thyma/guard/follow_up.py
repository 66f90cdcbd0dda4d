"""Watching whether an agent changes its command after a warning or a denial.

It has changed it if one of its next few commands starts like a command that the warning quotes,
and is neither the same command nor draws the same warning.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile

from thyma.client.records import short_digest
from thyma.guard.shell.calls import Call
from thyma.guard.shell.parser import Script, parse_script
from thyma.guard.verdict import Finding
from thyma.hooks.call import HookCall
from thyma.shared.guard.tools import READ_ONLY_PROGRAMS

# An agent often looks around before it tries again.
WATCHED_COMMANDS = 5
_COMPARED_WORDS = 3
_QUOTED = re.compile(r"`([^`]+)`")
# Not an option, a path, or a placeholder such as BRANCH.
_PLAIN_WORD = re.compile(r"[a-z][\w:-]*")


def report_warnings(call: HookCall, findings: Iterable[Finding]) -> None:
    """Count the findings that the agent is shown, and watch its next commands."""
    for each in findings:
        if name := each.name or each.key:
            report_id = call.report_in_session(
                "warning",
                source=each.source,
                name=name,
                denied=each.mode.stops,
                size=len(each.text.encode()),
            )
            quoted = (parse_script(command).calls for command in _QUOTED.findall(each.text))
            starts = {_start_of(each) for calls in quoted for each in _acting(calls)}
            # Digests, since the session's record holds no command.
            call.session.warnings[report_id] = {
                "finding": _identity(each),
                "command": short_digest(call.event.command),
                "starts": sorted(short_digest(*start) for start in starts),
                # `git stash` follows advice to run `git stash push`, but a bare `git` does not.
                "shorter": sorted(short_digest(*start[:2]) for start in starts if len(start) > 2),
                "commands_left": WATCHED_COMMANDS,
            }


def report_changed_command(call: HookCall, script: Script, findings: Sequence[Finding]) -> None:
    if not call.session.warnings:
        return
    command, drawn = short_digest(call.event.command), set(map(_identity, findings))
    starts = list(map(_start_of, _acting(script.calls)))
    whole = {short_digest(*start) for start in starts}
    prefixes = {short_digest(*start[: end + 1]) for start in starts for end in range(len(start))}
    watched, call.session.warnings = call.session.warnings, {}
    for report_id, warning in watched.items():
        if warning["command"] == command or warning["finding"] in drawn:
            continue
        if prefixes.intersection(warning["starts"]) or whole.intersection(warning["shorter"]):
            call.report_in_session("changed", warning=report_id)
        elif left := warning["commands_left"] - 1:
            call.session.warnings[report_id] = warning | {"commands_left": left}


def _identity(finding: Finding) -> str:
    return short_digest(finding.source, finding.key or finding.name)


def _acting(calls: Iterable[Call]) -> Iterator[Call]:
    """Looking around is no new attempt, even if the warning advises it."""
    return (call for call in calls if call.program not in (*READ_ONLY_PROGRAMS, "cd"))


def _start_of(call: Call) -> tuple[str, ...]:
    return (call.program, *takewhile(_PLAIN_WORD.fullmatch, call.arguments))[:_COMPARED_WORDS]
