"""Tidy and untidy a text with no server, to test the parts that decide and write."""

from dataclasses import dataclass
from pathlib import Path

from thyma.files.document import parse
from thyma.files.limits import Limit
from thyma.files.measuring import measure
from thyma.files.moves import render
from thyma.files.planning import Plan, plan_moves
from thyma.files.pointers import fingerprint
from thyma.files.restoring import Original, Target, restore
from thyma.files.textfile import TextFile, read_file
from thyma.shared.text import ids

RACE_RULE = """\
- Before merging scheduler changes, run the tests under the race detector with
  `go test -race -count=20 ./scheduler/...`. The plain suite passed twice while
  two workers shared one lease, and only the detector caught it. If it reports
  a race in the test helpers, fix the helpers rather than skipping the test,
  and paste the clean run into the pull request."""
FILLER = (
    "the queue worker reads its settings once at start, so a change reaches it only "
    "after a restart, and the staging cluster restarts its workers one at a time, slowly"
)


@dataclass
class Tidied:
    file: TextFile
    plan: Plan
    targets: dict[str, Target]

    @property
    def text(self):
        return self.file.text

    @property
    def triggers(self):
        return [move.trigger for move in self.plan.moves]

    def untidied(self, text=None):
        return restore(parse(self.file.with_text(text or self.text)), self.targets).text


def lines_limit(maximum):
    return Limit("claude-code", "lines", maximum, skips_markup=True)


def bytes_limit(maximum):
    return Limit("codex", "bytes", maximum)


def tidy(source, *limits):
    file = source if isinstance(source, TextFile) else TextFile(Path("/nowhere/A.md"), source)
    document = parse(file)
    plan = plan_moves(document, limits)
    new_ids = [ids.new_id(ids.MEMORY) for _ in plan.moves]
    result = render(document, plan.moves, new_ids)
    mark = fingerprint(result.text)
    targets = {
        memory_id: Target(move.note(document), [Original(mark, line, move.original(document))])
        for memory_id, move, line in zip(new_ids, plan.moves, result.lines, strict=True)
    }
    return Tidied(file.with_text(result.text), plan, targets)


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def check(remote, path, text):
    path.write_text(text)
    remote.report(measure(read_file(path)))
