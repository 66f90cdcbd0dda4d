"""What `tidy` and `untidy` print, as text and as JSON."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from thyma.cli.base import suggest
from thyma.files.edits import unified_diff
from thyma.files.limits import Gauge, codex_override
from thyma.files.measuring import Measurement, excerpt
from thyma.files.pointers import RULES_FOLDER
from thyma.files.protection import Reason, protections
from thyma.files.remote import DanglingPointer
from thyma.files.restoring import NO_SUCH_MEMORY
from thyma.files.rewriting import TidyResult, UntidyResult
from thyma.shared.errors import ThymaError
from thyma.shared.json_type import Json
from thyma.shared.text.display import counted
from thyma.shared.text.limits import FILE_NEARLY_FULL

_MAX_LISTED = 20


@dataclass(frozen=True)
class Outcome:
    data: Json
    lines: list[str]
    warnings: list[str] = field(default_factory=list)
    ok: bool = True


def display_path(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def describe_error(path: Path, error: ThymaError) -> Outcome:
    data = {"path": str(path), "error": {"code": error.code, "message": error.message}}
    return Outcome(data, [], [error.message], ok=False)


def free_plan_warning() -> str:
    return f"On Free, tidy moves nothing. To see how to get Pro: {suggest('plan')}"


def describe_check(
    measurement: Measurement,
    dangling: list[DanglingPointer] | None,
    warnings: list[str],
    *,
    tidy_as: str | None,
) -> Outcome:
    """`dangling` is None if the server could not be asked. `tidy_as` is None if no tidy is due."""
    path = measurement.file.path
    pointers = counted(len(measurement.pointers), "pointer")
    lines = [f"{display_path(path)}: {_size(measurement)}, {pointers}"]
    lines += [line for each in measurement.gauges for line in _usage(each)]
    lines += [] if measurement.gauges else ["  No tool is known to cut this file."]
    lines += _unloaded(measurement)
    if dangling:
        lines.append(f"  {counted(len(dangling), 'pointer dangles', 'pointers dangle')}:")
        lines += _truncated(
            [f"    line {each.pointer.line + 1}: {_describe_dangling(each)}" for each in dangling]
        )
    if tidy_as:
        lines.append(f"  To make room: {suggest('tidy', display_path(path), '--agent', tidy_as)}")
    if override := codex_override(path):
        warnings = [
            *warnings,
            f"Codex loads {display_path(override)} instead of {display_path(path)}.",
        ]
    data = {
        "path": str(path),
        **measurement.sizes(),
        "unloaded": [each.as_json() for each in measurement.unloaded],
        "pointers": len(measurement.pointers),
        "dangling": None if dangling is None else [each.as_json() for each in dangling],
    }
    is_cut = any(each.fullness > 1 for each in measurement.gauges)
    return Outcome(data, lines, warnings, ok=not (is_cut or dangling))


def describe_tidy(done: TidyResult, *, dry_run: bool, is_free: bool = False) -> Outcome:
    path, moves, left = done.before.file.path, done.plan.moves, done.plan.left()
    verb = "would move" if dry_run else "moved"
    summary = f"{verb} {_what_moved(done)}" if moves else "nothing to move"
    lines = [f"{display_path(path)}: {summary}", *_before_and_after(done.before, done.after)]
    pairs = list(zip(moves, done.ids, strict=True))
    is_private = done.before.document.is_personal
    if moves and is_private:
        lines.append("  This file is your own, so what moves is personal.")
    lines += [] if dry_run else _truncated([f"  {each}  {move.trigger}" for move, each in pairs])
    places = defaultdict(list)
    for entry, reason in left:
        places[reason].append(entry.block.start + 1)
    lines += [f"  Left {len(at):,}, {reason}: {_line_list(at)}" for reason, at in places.items()]
    if is_free:
        lines.append(f"  {free_plan_warning()}")
    elif Reason.NO_TRIGGER in places:
        lines.append(
            f"  To write triggers yourself: {suggest('tidy', display_path(path), '--plan')}"
        )
    obstacles = [text for each in done.after.gauges if (text := _obstacle(done.after, each))]
    lines += [*(f"  {text}" for text in obstacles), *_unloaded(done.after)]
    if done.copied:
        count = counted(len(done.copied), "copy", "copies")
        lines.append(f"  Commit {RULES_FOLDER} with it, for readers without Thyma: {count} changed")
    if moves and not dry_run:
        lines.append(f"  To put it all back: {suggest('untidy', display_path(path))}")
    data = _change(done, dry_run) | {
        "private": is_private,
        "moved": [
            {
                "id": None if dry_run else memory_id,
                "line": move.start + 1,
                "lines": move.end - move.start,
                "trigger": move.trigger,
                "title": move.title,
            }
            for move, memory_id in pairs
        ],
        "left": [
            {"line": e.block.start + 1, "reason": why.name.lower(), "excerpt": excerpt(e.text)}
            for e, why in left
        ],
        "obstacles": obstacles,
        "unloaded": [each.as_json() for each in done.after.unloaded],
    }
    warnings = done.warnings + [
        f"{display_path(path)} keeps {_line_list(places[reason])}, {reason}."
        for reason in (Reason.SECRET, Reason.UNSTORABLE)
        if reason in places
    ]
    return Outcome(data, _with_diff(lines, data), warnings)


def _what_moved(done: TidyResult) -> str:
    """Count entries and pointers: one pointer may replace several entries, or a whole section."""
    moves = done.plan.moves
    lines = {line for move in moves for line in range(move.start, move.end)}
    blocks = (b for b in done.before.document.blocks if b.kind not in ("heading", "rule"))
    count = sum(block.start in lines for block in blocks)
    behind = "" if count == len(moves) else f" behind {counted(len(moves), 'pointer')}"
    return counted(count, "entry", "entries") + behind


def describe_untidy(done: UntidyResult, *, dry_run: bool) -> Outcome:
    verb = "would put back" if dry_run else "put back"
    count = len(done.restored)
    summary = f"{verb} the text of {counted(count, 'pointer')}" if count else "nothing to put back"
    lines = [f"{display_path(done.before.file.path)}: {summary}"]
    lines += _before_and_after(done.before, done.after) + _unloaded(done.after)
    lines += _truncated([f"  Left {each.id}: {why}." for each, why in done.left])
    data = _change(done, dry_run) | {
        "restored": [each.id for each in done.restored],
        "left": [{"id": each.id, "line": each.line + 1, "why": why} for each, why in done.left],
    }
    dangles = any(why == NO_SUCH_MEMORY and each.is_whole_line for each, why in done.left)
    return Outcome(data, _with_diff(lines, data), done.warnings, ok=bool(count) or not dangles)


def _change(done: TidyResult | UntidyResult, dry_run: bool) -> Json:
    path, lines = done.before.file.path, done.before.document.lines
    return {
        "path": str(path),
        "dry_run": dry_run,
        "changed": bool(done.edits),
        "before": done.before.sizes(),
        "after": done.after.sizes(),
        "diff": unified_diff(display_path(path), lines, done.edits) if dry_run else None,
    }


def _with_diff(lines: list[str], data: Json) -> list[str]:
    return [data["diff"], "", *lines] if data["diff"] else lines


def _size(measurement: Measurement) -> str:
    size, lines = len(measurement.file.data), len(measurement.document.lines)
    return f"{counted(size, 'byte')}, {counted(lines, 'line')}"


def _share(gauge: Gauge) -> str:
    limit = gauge.limit
    return f"{gauge.used:,} of {limit.maximum:,} {limit.unit} ({gauge.fullness:.0%})"


def _usage(gauge: Gauge) -> list[str]:
    limit = gauge.limit
    state = ", over the limit" if gauge.fullness > 1 else ""
    others = (*limit.before, *limit.after)
    return [
        f"  {limit.tool}: {_share(gauge)}{state}",
        *(f"    including {each.size:,} from {display_path(each.path)}" for each in others),
    ]


def _before_and_after(before: Measurement, after: Measurement) -> list[str]:
    if after.file == before.file:
        return [f"  {_size(after)}", *(line for each in after.gauges for line in _usage(each))]
    return [f"  {_size(before)} → {_size(after)}"] + [
        f"  {new.limit.tool}: {old.used:,} ({old.fullness:.0%}) → {_share(new)}"
        for old, new in zip(before.gauges, after.gauges, strict=True)
    ]


def _unloaded(measurement: Measurement) -> list[str]:
    """List the first unloaded entries and the last ones, which are the newest."""
    lost, half = measurement.unloaded, _MAX_LISTED // 2
    if not lost:
        return []
    ends = lost if len(lost) <= _MAX_LISTED else lost[:half] + lost[-half:]
    listed = [f"    {display_path(each.path)}:{each.line}: {excerpt(each.text)}" for each in ends]
    if len(lost) > _MAX_LISTED:
        listed.insert(half, f"    … {len(lost) - _MAX_LISTED:,} more; --json has all")
    entries = counted(len(lost), "entry is", "entries are")
    return [f"  {entries} never loaded by {lost[0].tool}:", *listed]


def _obstacle(measurement: Measurement, gauge: Gauge) -> str | None:
    """Explain what keeps a file above the share of a limit that `tidy` aims for."""
    if gauge.fullness <= FILE_NEARLY_FULL:
        return None
    limit, document = gauge.limit, measurement.document
    sizes = limit.running_sizes(document)
    taken = Counter({f"in {display_path(s.path)}": s.size for s in (*limit.before, *limit.after)})
    taken["of front matter"] = sizes[document.front_matter_lines] - sizes[0]
    for block, reason in zip(document.blocks, protections(document), strict=True):
        if reason:
            taken[reason] += sizes[block.end] - sizes[block.start]
    taken["of headings, gaps and other entries"] = gauge.used - taken.total()
    parts = "; ".join(f"{size:,} {why}" for why, size in taken.most_common() if size > 0)
    level = "the limit" if gauge.fullness > 1 else f"{FILE_NEARLY_FULL:.0%} of the limit"
    return f"Still over {level} of {limit.tool}. What remains, in {limit.unit}: {parts}."


def _describe_dangling(dangling: DanglingPointer) -> str:
    memory_id = dangling.pointer.id
    if dangling.is_trashed:
        return f"{memory_id} is in the trash: {suggest('restore', memory_id)}"
    return f"{memory_id}: {NO_SUCH_MEMORY}"


def _line_list(numbers: list[int]) -> str:
    more = ", …" if len(numbers) > 8 else ""
    return f"{'lines' if len(numbers) > 1 else 'line'} {', '.join(map(str, numbers[:8]))}{more}"


def _truncated(lines: list[str]) -> list[str]:
    more = [f"  … and {len(lines) - _MAX_LISTED:,} more; --json has all"]
    return lines if len(lines) <= _MAX_LISTED else lines[:_MAX_LISTED] + more
