"""Judging a project's memories by one checkout, and telling the server what holds for all."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from thyma.client.connection import Connection
from thyma.repository.branches import BranchState
from thyma.repository.git import TimedGit
from thyma.repository.refs import Refs
from thyma.repository.staleness import Judge, Verdict, absent_citations, needs_judging
from thyma.repository.verdicts import save_verdicts
from thyma.shared.checkout import MAX_REPORTS, Checkout
from thyma.shared.json_type import Json

SECONDS = 300


@dataclass(frozen=True)
class Judged:
    # Its `id`, its `checkout`, and what is `reported` of it.
    memory: Json
    absent: Checkout
    verdict: Verdict
    # What the server should be told, if anything.
    report: Json


def fetch_checkouts(api: Connection) -> Iterator[Json]:
    page = {"next": 0}
    while page["next"] is not None:
        page = api.get(api.project_path("checkouts"), after=page["next"])
        yield from page["memories"]


def judge_and_save(refs: Refs, memories: Sequence[Json]) -> list[Judged]:
    judged = judge_all(refs, memories)
    save_verdicts(refs, ((each.absent, each.verdict) for each in judged))
    return judged


def judge_all(refs: Refs, memories: Sequence[Json]) -> list[Judged]:
    """Leaves out the memories that are plainly fine. Raises GitFailed."""
    checkouts = [Checkout.from_json(memory["checkout"]) for memory in memories]
    suspects = [
        (memory, absent)
        for memory, absent in zip(memories, absent_citations(refs.root, checkouts), strict=True)
        if needs_judging(absent) or memory.get("reported")
    ]
    if not suspects:
        return []
    absent = [each for _, each in suspects]
    reported_at = {(memory.get("reported") or {}).get("commit", "") for memory, _ in suspects}
    judge = Judge(TimedGit(refs.root, SECONDS), refs, absent, reported_at - {""})
    verdicts = judge.verdicts()
    is_on_default = not refs.has_own_commits
    judged = []
    for (memory, checkout), verdict in zip(suspects, verdicts, strict=True):
        reported = memory.get("reported") or {}
        report = _branch_report(refs, checkout, verdict, reported)
        # A checkout that is behind the last report must not take it back.
        if is_on_default and judge.is_at_or_after(reported.get("commit") or refs.head):
            report |= _citations_report(verdict, reported)
        judged.append(Judged(memory, checkout, verdict, report))
    return judged


def _branch_report(refs: Refs, checkout: Checkout, verdict: Verdict, reported: Json) -> Json:
    if verdict.branch is BranchState.MERGED:
        return {"branch": "merged"}
    is_abandoned = verdict.branch is BranchState.ABANDONED
    if is_abandoned == reported.get("is_abandoned", False) or checkout.clone != refs.clone:
        return {}
    return {"branch": "abandoned" if is_abandoned else "unmerged"}


def _citations_report(verdict: Verdict, reported: Json) -> Json:
    found = {"missing": verdict.missing, "moved": verdict.moved}
    is_known = found == {"missing": reported.get("missing", []), "moved": reported.get("moved", {})}
    return {} if is_known or verdict.is_unchecked or verdict.is_uncommitted else found


def send_reports(api: Connection, refs: Refs, judged: Sequence[Judged]) -> None:
    reports = [{"id": each.memory["id"], **each.report} for each in judged if each.report]
    for start in range(0, len(reports), MAX_REPORTS):
        body = {"commit": refs.head, "reports": reports[start : start + MAX_REPORTS]}
        api.post_idempotent(api.project_path("checkouts", "reports"), body)
