"""The command that checks memories against the code."""

import json
from collections.abc import Sequence

import click

from thyma.cli.base import (
    command,
    current_target,
    echo_err,
    emit,
    project_option,
    server_for_target,
    suggest,
)
from thyma.cli.describe import undo_hint
from thyma.client.connection import Connection, Target
from thyma.client.http import Refused
from thyma.offline.copy import LocalCopy
from thyma.repository.branches import BranchState
from thyma.repository.git import GitFailed
from thyma.repository.marks import describe
from thyma.repository.refs import read_refs
from thyma.repository.verifying import Judged, fetch_checkouts, judge_and_save, send_reports
from thyma.shared.checkout import CHECKED_FIELDS, checkout_of
from thyma.shared.errors import ThymaError, Unreachable
from thyma.shared.json_type import Json
from thyma.shared.text import ids
from thyma.shared.text.display import age, count_memories, counted


@project_option
@command
@click.option(
    "--keep",
    "kept",
    multiple=True,
    metavar="ID",
    help="This memory is still true: stop reporting it. Repeat it for more.",
)
def verify(kept: tuple[str, ...]) -> None:
    """Check the files and code names that memories cite against this checkout.

    It exits with 1 if any has gone or moved. On a default branch it also tells the server:
    paths follow a rename, and the memories go to Review. Nothing is deleted.

    \b
    Examples:
      thyma verify
      thyma verify --keep thyma-mem-7k2m9qx4td
    """
    target = current_target()
    if (refs := read_refs(target.worktree)) is None:
        raise ThymaError(
            f"{target.worktree} is not a git repository with a commit, or git cannot read it.",
            code="no_repository",
        )
    api, memories = _memories(target, may_be_offline=not kept)
    try:
        judged = judge_and_save(refs, memories)
    except GitFailed as failure:
        raise ThymaError(f"Cannot read the history: {failure}.", code="git_failed") from None
    if api and kept:
        _keep(api, judged, kept)
        return
    if api:
        try:
            send_reports(api, refs, judged)
        except Refused as refusal:
            echo_err(f"Review was not updated. {refusal.message}")
    _print(judged, len(memories))
    if any(each.verdict.is_stale for each in judged):
        raise click.exceptions.Exit(1)


def _memories(target: Target, *, may_be_offline: bool) -> tuple[Connection | None, list[Json]]:
    try:
        api = server_for_target(target)
        return api, list(fetch_checkouts(api))
    except Unreachable as outage:
        copy = LocalCopy.find(target)
        if not (may_be_offline and copy and (synced_at := copy.shared.synced_at)):
            raise
        echo_err(f"Checking the local copy, last updated {age(synced_at)}. {outage.message}")
    lines = (line for feed in (copy.shared, *copy.own_feeds()) for line in feed.lines())
    memories = map(json.loads, lines)
    return None, [
        each for each in memories if not CHECKED_FIELDS.isdisjoint(checkout_of(each) or ())
    ]


def _keep(api: Connection, judged: Sequence[Judged], memory_ids: Sequence[str]) -> None:
    verdicts = {each.memory["id"]: each.verdict for each in judged}
    decisions = []
    for typed in memory_ids:
        verdict = verdicts.get(memory_id := ids.normalise_id(ids.MEMORY, typed))
        if not (verdict and (verdict.is_stale or verdict.branch)):
            raise ThymaError(
                f"{typed} is neither stale in this checkout nor from an unmerged branch. "
                "Nothing was changed.",
                code="invalid",
            )
        is_branch_meant = verdict.branch is BranchState.ABANDONED or not verdict.is_stale
        found = {"missing": verdict.missing, "moved": verdict.moved}
        decisions.append({"id": memory_id, "without_branch": is_branch_meant, **found})
    done = api.post(api.project_path("checkouts", "keep"), {"memories": decisions})
    emit(done, "\n".join([f"Kept {count_memories(len(done['ids']))}.", *undo_hint(done)]))


def _print(judged: Sequence[Judged], count: int) -> None:
    stale = [each for each in judged if each.verdict.is_stale]
    found = [
        each
        for each in judged
        if each.verdict.is_stale or each.verdict.branch is BranchState.ABANDONED
    ]
    result = {
        "stale": [
            {"id": each.memory["id"], "missing": each.verdict.missing, "moved": each.verdict.moved}
            for each in stale
        ]
    }
    lines = [
        f"{each.memory['id']}  {'; '.join(describe(each.absent, each.verdict))}" for each in found
    ]
    cite = counted(count, "memory that cites code", "memories that cite code")
    lines.append(f"Checked {cite} or a branch: {len(stale) or 'none'} stale.")
    if found:
        choices = (suggest(*each) for each in (("edit", "ID"), ("verify", "--keep", "ID")))
        lines.append(f"Decide in Review, or with {', '.join(choices)} or {suggest('delete', 'ID')}")
    emit(result, "\n".join(lines))
    if unchecked := sum(each.verdict.is_unchecked for each in judged):
        echo_err(
            f"{count_memories(unchecked)} could not be checked: this clone is shallow, sparse, "
            "behind or of another repository. In CI, fetch the whole history."
        )
