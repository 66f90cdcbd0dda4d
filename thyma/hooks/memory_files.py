"""After a write to a memory file: report its size, and remind the agent to keep it small."""

import re
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from thyma.files.discovery import is_memory_file
from thyma.hooks.call import HookCall
from thyma.hosts.events import Answer, Moment
from thyma.shared.errors import ThymaError
from thyma.shared.text.display import counted, shorten
from thyma.shared.text.limits import FILE_NEARLY_FULL, describe_size

if TYPE_CHECKING:
    from thyma.files.measuring import Measurement

_WORD_BREAK = re.compile(r"""[\s'"<>|;&()=]+""")
_THYMA_TIDY = re.compile(r"\bthyma\s+(?:un)?tidy\b")
_MAX_COMMAND_LENGTH = 20_000
_MAX_FILES = 5
# File times come from a coarser clock than `time_ns`, and a command's start may have been missed.
_CLOCK_SLACK_NS = 20_000_000
_UNSEEN_START_NS = 10_000_000_000
# Larger files take too long to parse while an agent waits.
_MAX_BYTES = 512 * 1024
_FREE_PLAN_ADVICE = "Tell the user. This project is on Free, so its entries cannot move to Thyma."


def watch_memory_files(call: HookCall) -> Answer:
    if call.event.moment is Moment.BEFORE_COMMAND:
        call.live.command_started_ns = time.time_ns()
    if call.event.moment is not Moment.AFTER_TOOL:
        return Answer()
    reminders = []
    for path, written_ns in list(_written_files(call).items())[:_MAX_FILES]:
        if call.session.measured.get(str(path)) != written_ns:
            call.session.measured[str(path)] = written_ns
            with suppress(ThymaError, OSError):
                reminders += _remind(call, path)
    return Answer(context="\n\n".join(reminders))


def _written_files(call: HookCall) -> dict[Path, int]:
    """Memory files that a tool wrote, or that a shell command named and changed, with mtimes."""
    command = call.event.command
    ends = (
        f"{command[:_MAX_COMMAND_LENGTH]} {command[-_MAX_COMMAND_LENGTH:]}"
        if ".md" in command
        else ""
    )
    named = [] if _THYMA_TIDY.search(ends) else _WORD_BREAK.split(ends)
    started = call.live.command_started_ns or time.time_ns() - _UNSEEN_START_NS
    found = {}
    for name in dict.fromkeys([*call.event.written, *named]):
        if not name.endswith((".md", ".mdc")):
            continue
        with suppress(OSError, ValueError, RuntimeError):
            if is_memory_file(path := call.target.folder / Path(name).expanduser()):
                written_ns = path.stat().st_mtime_ns
                if name in call.event.written or written_ns > started - _CLOCK_SLACK_NS:
                    found[path] = written_ns
    return found


def _remind(call: HookCall, path: Path) -> list[str]:
    from thyma.files.measuring import measure
    from thyma.files.remote import Remote
    from thyma.files.textfile import read_file

    name = shorten(path.name, 60)
    skill = "the `memory-to-thyma-pointer` skill"
    if (size := path.stat().st_size) > _MAX_BYTES:
        advice = _FREE_PLAN_ADVICE if _is_on_free(call) else f"Use {skill} now."
        return [f"Thyma: {name} has {describe_size(size)}, far too much to load. {advice}"]
    file = read_file(path)
    measured = measure(file)
    with suppress(ThymaError):
        call.server_state.with_timeout(
            lambda: Remote(call.connect(), call.session.agent).report(measured)
        )
    # If the file's name implies no limit, the tool that wrote it may still have one.
    measurements = [measured, measure(file, call.host.name)] if not measured.gauges else [measured]
    fullness = _describe_fullness(measurements[-1])
    gauges = [gauge for each in measurements for gauge in each.gauges]
    if gauges and max(gauge.fullness for gauge in gauges) > FILE_NEARLY_FULL:
        advice = _FREE_PLAN_ADVICE if _is_on_free(call) else f"Use {skill} now, to make room."
        return [f"Thyma: {name} {fullness}. {advice}"]
    # While the file has room, remind the agent only once.
    if not call.if_unseen(f"reminded of {path}"):
        return []
    how = "" if _is_on_free(call) else f": for a rule of more than two lines, use {skill}"
    return [
        f"Thyma: {name} {fullness}. It is loaded into every session, so keep its "
        f"entries short{how}."
    ]


def _is_on_free(call: HookCall) -> bool:
    # A server that has just failed to answer is not waited for again.
    with suppress(ThymaError):
        return call.server_state.is_reachable and call.server_state.with_timeout(
            lambda: call.connect().is_on_free()
        )
    return False


def _describe_fullness(measured: "Measurement") -> str:
    if not measured.gauges:
        return f"now has {counted(len(measured.document.lines), 'line')}"
    fullest = max(measured.gauges, key=lambda gauge: gauge.fullness)
    limit = fullest.limit
    text = (
        f"is {fullest.fullness:.0%} full: {fullest.used:,} of the {limit.maximum:,} {limit.unit} "
        f"that {limit.tool} loads"
    )
    lost = counted(len(measured.unloaded), "entry", "entries")
    return f"{text}, with {lost} past the cut and never seen" if measured.unloaded else text
