"""`thyma seed`, and the offer of it that `thyma install` makes."""

from dataclasses import replace
from pathlib import Path

import click

from thyma.cli.base import command, emit, on_terminal, project_option, server, suggest
from thyma.cli.options import dry_run_option
from thyma.client.connection import Connection
from thyma.client.project_file import worktree_of
from thyma.guard.failures.machine import machine_id
from thyma.repository.seeding.digest import as_text, digest_of
from thyma.repository.seeding.entries import Reading, read_repository
from thyma.repository.seeding.personal import read_personal_files
from thyma.repository.seeding.request import Position, request_for
from thyma.shared.errors import ThymaError
from thyma.shared.json_type import Json
from thyma.shared.text.display import counted, listed, shorten
from thyma.shared.text.limits import MAX_SEED_ENTRIES

_EXAMPLES = 5
# The report's lists, in order: what happened, and what would.
_CHANGES = {
    "added": ("Added", "Would add"),
    "replaced": ("Reworded", "Would reword"),
    "moved": (
        "Updated the heading, file or paths of",
        "Would update the heading, file or paths of",
    ),
    "tidied": ("Handed over to tidy's notes", "Would hand over to tidy's notes"),
    "removed": ("Moved to the trash", "Would move to the trash"),
}
_LEFT_ALONE = {
    "waiting": "Changed on this branch, and kept until it is merged",
    "kept": "Gone from the files, but kept as edited in Thyma",
    "left_out": "Deleted or replaced in Thyma, and not added again (--restore adds the deleted)",
}


@project_option
@command
@dry_run_option
@click.option("--digest", is_flag=True, help="Print what history may teach. Stores nothing.")
@click.option("--personal", is_flag=True, help="Read your own files instead, for you alone.")
@click.option("--restore", is_flag=True, help="Also add the entries that were deleted in Thyma.")
@click.option("--force", is_flag=True, help="Follow this checkout, even if behind or unmerged.")
def seed(dry_run: bool, digest: bool, personal: bool, restore: bool, force: bool) -> None:
    """Fill the project's memory from the repository's instruction files.

    It reads the tracked AGENTS.md, CLAUDE.md and GEMINI.md files, .cursor/rules, .claude/rules,
    Copilot's instructions and decision records, and changes none of them. Each rule becomes a
    note for its folder or globs, which is served to the tools that do not load that file. Run it
    again to follow edits. One run is one change, which `thyma undo` reverts.

    \b
    Examples:
      thyma seed --dry-run
      thyma seed
      thyma seed --personal
      thyma seed --digest
    """
    root = worktree_of(Path.cwd()).resolve()
    options = {"dry_run": dry_run, "restore": restore}
    if not digest:
        report = _seed_personal(root, options) if personal else _seed(root, options, force=force)
        return emit(report, _describe(report))
    if personal or restore or force:
        raise click.UsageError("--digest stores nothing, so it takes no other option.")
    if not (root / ".git").exists():
        raise ThymaError("There is no git repository here to digest.", code="no_repository")
    found = digest_of(root)
    return emit(found, as_text(found))


def _seed(root: Path, options: Json, *, force: bool = False) -> Json:
    reading, position = read_repository(root), Position.of(root)
    api = server()
    last_run = position.identify(api.get(api.project_path("seed"))["repositories"])
    if not force and position.is_behind(last_run):
        return _summary(reading, options) | {"behind": last_run["commit"]}
    repository = last_run | position.as_last_run()
    request = request_for(reading, replace(position, branch="") if force else position)
    return _send(api, reading, request | {"repository": repository}, options)


def _seed_personal(root: Path, options: Json) -> Json:
    api = server()
    project_id = api.get(api.project_path())["id"]
    reading, request = read_personal_files(root, project_id, machine_id())
    return _send(api, reading, request, options)


def _send(api: Connection, reading: Reading, request: Json, options: Json) -> Json:
    if (count := len(reading.entries)) > MAX_SEED_ENTRIES:
        raise ThymaError(
            f"The files hold {count:,} entries; the limit is {MAX_SEED_ENTRIES:,}.",
            code="too_large",
        )
    report = api.post(api.project_path("seed"), request | options)
    return _summary(reading, options) | dict(report)


def _summary(reading: Reading, options: Json) -> Json:
    return {
        "dry_run": options["dry_run"],
        "change": None,
        "behind": None,
        "files": reading.files,
        "entries": len(reading.entries),
        "warnings": list(reading.unread.values()),
    }


def _top_first(files: list[str]) -> list[str]:
    return sorted(files, key=lambda name: name.count("/"))


def _describe(report: Json, examples: int = _EXAMPLES) -> str:
    if report["behind"]:
        return (
            f"Nothing was changed: the last run saw commit {report['behind'][:10]}, which this "
            "checkout lacks. Pull or merge it first. To follow this checkout anyway, add --force."
        )
    entries, files = counted(report["entries"], "entry", "entries"), report["files"]
    lines = [
        f"Read {entries} from {listed(_top_first(files), 3)}."
        if files
        else "Found no entry. `thyma seed` reads tracked files, and with --personal, your own."
    ]
    headings = {name: each[report["dry_run"]] for name, each in _CHANGES.items()} | _LEFT_ALONE
    for name, heading in headings.items():
        if notes := report[name]:
            lines += [f"{heading}: {len(notes):,}", *map(_example, notes[:examples])]
            lines += ["  … (--json lists all)"] if len(notes) > examples > 0 else []
    if report["unchanged"]:
        lines.append(f"Unchanged: {report['unchanged']:,}")
    lines += [f"Not read in full: {warning}" for warning in report["warnings"]]
    if report["change"]:
        lines.append(f"To revert this: {suggest('undo', report['change'])}")
    return "\n".join([*lines, *([] if report["change"] else ["Nothing was changed."])])


def _example(note: Json) -> str:
    return "  " + "  ".join(filter(None, [note["id"], shorten(note["excerpt"], 72)]))


def offer_seeding(root: Path) -> tuple[list[str], list[str]]:
    """Ask on a terminal. Returns the lines that say what was done, and the next steps."""
    try:
        reading, api = read_repository(root), server(autostart=False)
        if not reading.entries or api.is_on_free():
            return [], []
        seeded = api.get(api.project_path("seed"))["repositories"]
        if Position.of(root).identify(seeded) in seeded:
            return [], []
        entries = counted(len(reading.entries), "entry", "entries")
        found = f"{entries} of {listed(_top_first(reading.files), 2)}"
        question = f"Share the {found} with every tool? No file is changed."
        if on_terminal() and click.confirm(question, default=True, err=True):
            return [_describe(_seed(root, {"dry_run": False}), examples=0)], []
    except ThymaError:  # Connecting the tools has worked, and `thyma seed` will say what is wrong.
        return [], []
    return [], [f"To share the {found} with every tool, run `thyma seed`."]
