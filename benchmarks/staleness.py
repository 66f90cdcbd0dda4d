"""`thyma verify` on real histories, with git as the truth, and its speed in a large repository.

python -m benchmarks.staleness CLONE...

Each CLONE is a full clone of a repository, which is only read.
"""

import argparse
import json
import random
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from benchmarks.report import Report
from benchmarks.stack import Json, Stack, running_stack
from thyma.client.project_file import write_project_file
from thyma.repository.branches import BranchState
from thyma.repository.recording import with_checkout
from thyma.repository.refs import read_refs
from thyma.repository.verifying import judge_all

SAMPLE = 400
BRANCHES = 40
FILES, MEMORIES, COMMITS = 50_000, 10_000, 200
_SENTENCES = (
    "The tricky part is in `{}`, so read it before changing anything.",
    "Do not reorder anything in {}.",
    "Decided in review (see {}): keep it simple.",
    "{} is slow on a cold start, e.g. in CI and/or Docker.",
)
# Simpler than Thyma's own pattern, and independent of it.
_DEFINITION = r"^(export )?(def|class|func|function) [A-Za-z]+(_[a-z]|[a-z][A-Z][a-z])\w*"
_SOURCES = ("*.py", "*.go", "*.js", "*.ts", "*.tsx", "*.mjs", "*.vue")


def git(folder: Path, *words: str, stdin: str = "") -> str:
    identity = ("-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com")
    command = ["git", *identity, "-c", "core.quotePath=false", "-c", "gc.auto=0", *words]
    done = subprocess.run(
        command, cwd=folder, input=stdin.encode(), capture_output=True, check=True
    )
    return done.stdout.decode(errors="replace").strip()


@contextmanager
def cloned(source: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        git(root := Path(folder).resolve(), "clone", "--shared", str(source.absolute()), ".")
        git(root, "branch", "-M", "main")
        git(root, "remote", "remove", "origin")
        yield root


def _facts(root: Path, texts: Sequence[str]) -> list[Json]:
    return with_checkout(root, [{"agent": "a", "type": "semantic", "text": each} for each in texts])


def _verify(stack: Stack, root: Path, project: str) -> dict[str, Json]:
    write_project_file(root, project.rpartition("/")[2], None)
    done = stack.home.run("verify", "--json", folder=root)
    return {each["id"]: each for each in json.loads(done.stdout)["stale"]}


def _load(stack: Stack, name: str, root: Path, cited: Sequence[str]) -> tuple[str, list[str]]:
    project = stack.new_project(name)
    texts = [_SENTENCES[number % len(_SENTENCES)].format(each) for number, each in enumerate(cited)]
    return project, stack.load(project, _facts(root, texts))


def _sample(population: set[str]) -> list[str]:
    return random.Random(1).sample(sorted(population), min(SAMPLE, len(population)))


def _share(report: Report, what: str, outcomes: Sequence[bool], **target: float) -> None:
    name = f"  {what} ({sum(outcomes)} of {len(outcomes)})"
    share = sum(outcomes) / max(len(outcomes), 1)
    if "least" in target:
        report.at_least(name, share, target["least"])
    elif "most" in target:
        report.at_most(name, share, target["most"])
    else:
        report.figure(name, share)


def measure_history(stack: Stack, name: str, root: Path, report: Report) -> None:
    """Seed halfway through the history and verify at its end; then the other way round."""
    line = git(root, "rev-list", "--first-parent", "HEAD").split()
    newest, old = line[0], line[len(line) // 2]
    between = int(git(root, "rev-list", "--count", f"{old}..{newest}"))
    print(f"  {old[:8]} to {newest[:8]}, {between:,} commits")
    files_now = set(git(root, "ls-files").split("\n"))
    words_now = set(re.findall(r"\w+", git(root, "grep", "-hI", "", "--", *_SOURCES)))
    ahead, _ = _load(stack, f"{name}-ahead", root, _sample(files_now))

    git(root, "reset", "--hard", old)
    files = _sample(set(git(root, "ls-files").split("\n")))
    definitions = git(root, "grep", "-hoE", _DEFINITION, "--", *_SOURCES).split("\n")
    names = _sample({each.split()[-1] for each in definitions})
    project, ids = _load(stack, name, root, [*files, *names])
    behind = _verify(stack, root, ahead)

    git(root, "reset", "--hard", newest)
    started = time.perf_counter()
    stale = _verify(stack, root, project)
    seconds = time.perf_counter() - started
    found = {cited: stale.get(key) for cited, key in zip([*files, *names], ids, strict=True)}
    for kind, cited, now in (("file", files, files_now), ("name", names, words_now)):
        gone = [bool(found[each]) for each in cited if each not in now]
        others = [bool(found[each]) for each in cited if each in now]
        _share(report, f"Flagged, {kind} gone", gone, **({"least": 0.95} if kind == "file" else {}))
        _share(report, f"Flagged, {kind} still there", others, most=0.02)
    only_renames = ("-M", "-l0", "--no-rename-empty", "--name-status", "--diff-filter=R")
    renames = git(root, "diff", *only_renames, old, newest)
    renamed = dict(each.split("\t")[1:] for each in renames.split("\n") if each)
    moves = {each: (found[each] or {}).get("moved") for each in files if each in renamed}
    agreeing = [moved == {each: renamed[each]} for each, moved in moves.items()]
    _share(report, "Same new path as `git diff -M`", agreeing)
    report.at_most("  Flagged in a clone that is behind", len(behind), 0)
    report.figure("  Time to verify", seconds, "s")


def measure_squashes(root: Path, report: Report) -> None:
    """Judge real merged branches just before their merge, and after a squash in its place."""
    merges = git(root, "log", "--first-parent", "--merges", "--format=%H %P").split("\n")
    pairs = [each.split() for each in merges if len(each.split()) == 3]
    before, after = list[bool](), list[bool]()
    for merge, main, tip in random.Random(1).sample(pairs, min(BRANCHES, len(pairs))):
        checkout = {"commit": tip, "base": git(root, "merge-base", main, tip), "branch": "topic"}
        squash = git(root, "commit-tree", "-p", main, "-m", "Squash", f"{merge}^{{tree}}")
        for outcomes, commit in ((before, main), (after, squash)):
            git(root, "update-ref", "refs/heads/main", commit)
            refs = read_refs(root)
            assert refs
            [judged] = judge_all(refs, [{"id": "", "checkout": checkout}])
            outcomes.append(judged.verdict.branch is BranchState.MERGED)
    if pairs:
        _share(report, "Seen as merged, after a squash", after)
        _share(report, "Seen as merged, before it", before)


def _module(number: int) -> str:
    return f"src/area{number % 50}/part{number // 50 % 40}/module{number}.py"


def _large_history() -> Iterator[str]:
    """Input for `git fast-import`. Each commit deletes, moves and rewrites two cited files."""

    def write(number: int, function: str) -> str:
        lines = [f"    total += values[{number + line}] * {line}" for line in range(30)]
        source = "\n".join([f"def {function}_{number}(values):", *lines, ""])
        return f"M 644 inline {_module(number)}\ndata {len(source)}\n{source}"

    for commit in range(COMMITS + 1):
        yield f"commit refs/heads/main\ncommitter b <b@example.com> {10**9 + commit} +0000\ndata 0"
        if commit == 0:
            yield from (write(number, "handle_case") for number in range(FILES))
            continue
        for first in (commit * 30, commit * 30 + 3):
            yield f"D {_module(first)}"
            yield f"R {_module(first + 1)} moved/{_module(first + 1)}"
            yield write(first + 2, "renamed_case")


def measure_speed(stack: Stack, report: Report) -> None:
    with tempfile.TemporaryDirectory() as folder:
        git(root := Path(folder).resolve(), "init", "--initial-branch=main")
        git(root, "fast-import", "--quiet", stdin="\n".join(_large_history()) + "\n")
        line = git(root, "rev-list", "--reverse", "main").split()
        git(root, "reset", "--hard", line[0])
        texts = [f"`handle_case_{n}` in {_module(n)} must stay pure." for n in range(MEMORIES)]
        memories = _facts(root, texts)
        for number, memory in enumerate(memories):
            # Each is dated to the last commit before its file's turn to change.
            memory["checkout"]["commit"] = line[min(max(number // 30 - 1, 0), COMMITS)]
        stack.load(project := stack.new_project("large"), memories)
        git(root, "reset", "--hard", line[-1])
        print(f"{MEMORIES:,} memories that cite a file and a name, among {FILES:,} files")
        for run in ("First run, which reports to the server", "Second run"):
            started = time.perf_counter()
            stale = _verify(stack, root, project)
            report.at_most(f"  {run}", time.perf_counter() - started, 2, "s")
        report.at_least("  Stale memories found", len(stale), COMMITS * 6)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", nargs="*", type=Path, metavar="CLONE")
    parser.add_argument("--no-speed", action="store_true", help="Skip the large repository.")
    arguments = parser.parse_args()
    report = Report()
    with running_stack() as stack:
        for number, source in enumerate(arguments.clones):
            print(source)
            with cloned(source) as root:
                measure_history(stack, f"clone-{number}", root, report)
                measure_squashes(root, report)
        if not arguments.no_speed:
            measure_speed(stack, report)
    return report.exit_status


if __name__ == "__main__":
    sys.exit(main())
