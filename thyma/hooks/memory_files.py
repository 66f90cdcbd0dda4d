"""After a write to a memory file: measure it, report it, and name the skill that keeps it small."""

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
_OUR_OWN_REWRITE = re.compile(r"\bthyma\s+(?:un)?tidy\b")
_LONGEST_COMMAND = 20_000
_MAX_FILES = 5
# File times come from a coarser clock than ours, and a command's start may not have been seen.
_CLOCK_SLACK_NS = 20_000_000
_UNSEEN_START_NS = 10_000_000_000
# Larger files take too long to parse while an agent waits.
_LARGEST_BYTES = 512 * 1024
_ON_FREE = "Tell the user. This project is on Free, so Thyma cannot take any of it in."


def watch_memory_files(visit: HookCall) -> Answer:
    if visit.event.moment is Moment.BEFORE_COMMAND:
        visit.live.command_started_ns = time.time_ns()
    if visit.event.moment is not Moment.AFTER_TOOL:
        return Answer()
    reminders = []
    for path, written_ns in list(_written_files(visit).items())[:_MAX_FILES]:
        if visit.session.measured.get(str(path)) != written_ns:
            visit.session.measured[str(path)] = written_ns
            with suppress(ThymaError, OSError):
                reminders += _remind(visit, path)
    return Answer(context="\n\n".join(reminders))


def _written_files(visit: HookCall) -> dict[Path, int]:
    """Those that a tool wrote, and those that a shell command named and changed."""
    command = visit.event.command
    ends = f"{command[:_LONGEST_COMMAND]} {command[-_LONGEST_COMMAND:]}" if ".md" in command else ""
    named = [] if _OUR_OWN_REWRITE.search(ends) else _WORD_BREAK.split(ends)
    started = visit.live.command_started_ns or time.time_ns() - _UNSEEN_START_NS
    found = {}
    for name in dict.fromkeys([*visit.event.written, *named]):
        if not name.endswith((".md", ".mdc")):
            continue
        with suppress(OSError, ValueError, RuntimeError):
            if is_memory_file(path := visit.target.folder / Path(name).expanduser()):
                written_ns = path.stat().st_mtime_ns
                if name in visit.event.written or written_ns > started - _CLOCK_SLACK_NS:
                    found[path] = written_ns
    return found


def _remind(visit: HookCall, path: Path) -> list[str]:
    from thyma.files.measuring import measure
    from thyma.files.remote import Remote
    from thyma.files.textfile import read_file

    name = shorten(path.name, 60)
    skill = "the `memory-to-thyma-pointer` skill"
    if (size := path.stat().st_size) > _LARGEST_BYTES:
        advice = _ON_FREE if _is_on_free(visit) else f"Use {skill} now."
        return [f"Thyma: {name} has {describe_size(size)}, far too much to load. {advice}"]
    file = read_file(path)
    measured = measure(file)
    with suppress(ThymaError):
        visit.news.in_time(lambda: Remote(visit.connect(), visit.session.agent).report(measured))
    # The tool that wrote it may have a limit on it too, whoever the file is named for.
    both = [measured, measure(file, visit.host.name)] if not measured.gauges else [measured]
    gauges = [gauge for each in both for gauge in each.gauges]
    if gauges and max(gauge.fullness for gauge in gauges) > FILE_NEARLY_FULL:
        advice = _ON_FREE if _is_on_free(visit) else f"Use {skill} now, to make room."
        return [f"Thyma: {name} {_standing(both[-1])}. {advice}"]
    # While there is room, saying it once is enough.
    if not visit.once(f"reminded of {path}"):
        return []
    how = "" if _is_on_free(visit) else f": for a rule of more than two lines, use {skill}"
    return [
        f"Thyma: {name} {_standing(both[-1])}. It is loaded into every session, so keep its "
        f"entries short{how}."
    ]


def _is_on_free(visit: HookCall) -> bool:
    # A server that has just failed to answer is not waited for again.
    with suppress(ThymaError):
        return visit.news.is_reachable and visit.news.in_time(lambda: visit.connect().is_on_free())
    return False


def _standing(measured: "Measurement") -> str:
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
