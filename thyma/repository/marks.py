"""What a reader is told beside a memory, judged by the reader's own checkout."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from thyma.repository.branches import BranchState
from thyma.repository.git import GitFailed, TimedGit
from thyma.repository.refs import read_refs
from thyma.repository.staleness import Judge, Verdict, absent_citations, needs_judging
from thyma.repository.verdicts import load_verdicts, save_verdicts
from thyma.shared.checkout import Checkout, branch_marks, checkout_of
from thyma.shared.json_type import Json
from thyma.shared.text.marks import replace_marks

COMMAND_SECONDS = 2.0
# The daemon judges in the background too, so a hook seldom needs any of it.
HOOK_SECONDS = 0.3
_MAX_MARKS = 4


def with_marks(
    root: Path, memories: Sequence[Json], seconds: float = COMMAND_SECONDS
) -> list[Json]:
    """The memories, with `marks` added to those that have any."""
    marks = _marks_of(root, memories, seconds)
    return [
        each | {"marks": marks[each["id"]]} if marks.get(each["id"]) else each for each in memories
    ]


def marked_block(root: Path, reply: Json, *, budget: int, seconds: float = COMMAND_SECONDS) -> str:
    """The server's prompt block, with this checkout's marks in place of the server's."""
    checkouts: Mapping[str, Json] = reply.get("checkouts", {})
    memories = ({"id": memory_id, "checkout": each} for memory_id, each in checkouts.items())
    block: str = reply["prompt_block"]
    for memory_id, marks in _marks_of(root, memories, seconds).items():
        block = replace_marks(block, memory_id, branch_marks(checkouts[memory_id]), marks, budget)
    return block


def _marks_of(root: Path, memories: Iterable[Json], seconds: float) -> dict[str, list[str]]:
    """The marks of each memory that has a `checkout`, by ID. Git runs only if one may need any."""
    stored = {memory["id"]: memory["checkout"] for memory in memories if checkout_of(memory)}
    marks = {memory_id: branch_marks(each) for memory_id, each in stored.items()}
    absent = absent_citations(root, list(map(Checkout.from_json, stored.values())))
    suspects = {key: each for key, each in zip(stored, absent, strict=True) if needs_judging(each)}
    if not suspects or (refs := read_refs(root)) is None:
        return marks
    verdicts = dict(zip(suspects, load_verdicts(refs, suspects.values()), strict=True))
    if unjudged := {key: each for key, each in suspects.items() if verdicts[key] is None}:
        with suppress(GitFailed):
            new = Judge(TimedGit(root, seconds), refs, list(unjudged.values())).verdicts()
            verdicts.update(zip(unjudged, new, strict=True))
            save_verdicts(refs, zip(unjudged.values(), new, strict=True))
    for memory_id, verdict in verdicts.items():
        if verdict:
            marks[memory_id] = _at_most_a_few(describe(suspects[memory_id], verdict))
    return marks


def describe(checkout: Checkout, verdict: Verdict) -> list[str]:
    cited = [f"cites `{old}`, now `{new}`" for old, new in verdict.moved.items()]
    cited += (f"cites `{gone}`, which no longer exists" for gone in verdict.missing)
    if verdict.branch is BranchState.ABANDONED:
        return [f"learned on the unmerged branch `{checkout.branch}`, now deleted", *cited]
    if verdict.branch is BranchState.UNMERGED:
        return [*branch_marks(checkout.to_json()), *cited]
    return cited


def _at_most_a_few(marks: list[str]) -> list[str]:
    if len(marks) <= _MAX_MARKS:
        return marks
    shown = marks[: _MAX_MARKS - 1]
    return [*shown, f"and {len(marks) - len(shown)} more that moved or are gone"]
