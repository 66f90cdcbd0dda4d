"""Commands that create, choose, rename and delete projects."""

import re
import shlex
from dataclasses import replace
from pathlib import Path

import click

from thyma.cli.base import command, echo_err, emit, on_terminal, table
from thyma.cli.options import dry_run_option
from thyma.cli.scopes import exclude, include
from thyma.client import config
from thyma.client.caller import connect
from thyma.client.connection import Connection, paired_projects, setting
from thyma.client.http import Refused, segment
from thyma.client.project_file import (
    RELATIVE_PATH,
    find_project_file,
    repository_root,
    write_project_file,
)
from thyma.offline.copy import LocalCopy
from thyma.shared.errors import ThymaError
from thyma.shared.json_type import Json
from thyma.shared.text.display import count_memories, counted, listed
from thyma.shared.text.names import unused_name


def _label(project: Json) -> str:
    return f"{project['name']} ({project['id']}, {project['plan'].title()})"


def _free_note(project: Json) -> list[str]:
    command = shlex.join(["thyma", "plan", "--project", project["name"]])
    note = f"On Free, no memory can be added or edited. To see how to get Pro: {command}"
    return [note] if project["plan"] == "free" else []


@command
@click.argument("name", required=False)
@click.option("--project", "existing", metavar="NAME", help="Join this project; never create one.")
def init(name: str | None, existing: str | None) -> None:
    """Link this repository to a project, creating it if needed.

    It writes .thyma/project.toml, which holds no secret and is meant to be committed. The project
    NAME is joined if you have it, and otherwise created. Without NAME, a new project gets the
    folder's name.

    \b
    Examples:
      thyma init
      thyma init --project default
    """
    emit(*init_repository(name, existing))


def init_repository(
    name: str | None, existing: str | None, *, advise_commit: bool = True
) -> tuple[Json, str]:
    root = repository_root(Path.cwd()) or Path.cwd()
    file = find_project_file(root)
    existing = existing or (None if name else setting("THYMA_PROJECT"))
    # A file further up belongs to an enclosing folder, unless this is a worktree of it.
    if (
        file
        and not (name or existing)
        and (file.path == root / RELATIVE_PATH or (root / ".git").is_file())
    ):
        api = connect()
        project = api.get(api.project_path())
        text = f"This repository already belongs to {_label(project)}, by {file.path}."
        return project | {"created": False, "path": str(file.path)}, text

    api = connect(use_project_file=False)
    project, created = _join_or_create(api, name, existing, root.name)
    path = write_project_file(root, project["id"], None if api.server.is_local else api.url)
    lines = [f"{'Created' if created else 'Joined'} {_label(project)}."]
    if advise_commit:
        lines.append(f"Commit {path} to share it.")
    if created:
        lines.append("To use an existing project instead: thyma init --project NAME")
    lines += _free_note(project)
    return project | {"created": created, "path": str(path)}, "\n".join(lines)


def _join_or_create(
    api: Connection, name: str | None, existing: str | None, folder: str
) -> tuple[Json, bool]:
    wanted = existing or name or api.get("/whoami")["project_id"]
    if wanted:
        try:
            return api.get(f"/projects/{segment(wanted)}"), False
        except Refused as refusal:
            if refusal.code != "project_not_found" or wanted != name:
                raise
        return api.post("/projects", {"name": name}), True

    # Folders with the same name may be unrelated, so never join a project by the folder's name.
    taken = [each["name"] for each in api.get("/projects")["projects"]]
    stem = re.sub(r"[^\w.-]+", "-", folder).strip("_.-")[:58] or "project"
    return api.post("/projects", {"name": unused_name(stem, taken)}), True


@command("create")
@click.argument("name")
def create(name: str) -> None:
    """Create a project, with you as its owner.

    \b
    Examples:
      thyma project create shop
    """
    created = connect().post("/projects", {"name": name})
    typed = shlex.quote(created["name"])
    advice = f"Use it in a repository with `thyma init {typed}`, or with --project {typed}."
    emit(created, "\n".join([f"Created {_label(created)}.", advice, *_free_note(created)]))


@command("list")
def list_projects() -> None:
    """List your projects.

    \b
    Examples:
      thyma project list
    """
    api = connect()
    # A paired token lists only its own project, and stops working when that is deleted.
    paired = [] if setting("THYMA_TOKEN") else [each for each, _ in paired_projects(api.server)]
    try:
        reached = api.get("/projects")["projects"]
    except Refused:
        if not paired:
            raise
        reached = []
    reply = {"projects": list({each["id"]: each for each in (*reached, *paired)}.values())}
    rows = [(p["name"], p["id"], p["plan"].title(), p["role"]) for p in reply["projects"]]
    empty = "No projects yet. Create one: thyma project create NAME"
    emit(reply, table([("PROJECT", "ID", "PLAN", "ROLE"), *rows]) if rows else empty)


@command("use")
@click.argument("name")
def use(name: str) -> None:
    """Choose the project for commands run outside a repository that names one.

    \b
    Examples:
      thyma project use shop
    """
    api = connect(project=name)
    if not api.server.token:
        raise ThymaError(f"This machine is not logged in to {api.url}. Run `thyma login` first.")
    chosen = api.get(api.project_path())
    config.save_default_server(replace(api.server, project=chosen["id"]))
    emit(chosen, f"This machine's default project is now {_label(chosen)}.")


@command("rename")
@click.argument("name")
@click.argument("new_name")
def rename(name: str, new_name: str) -> None:
    """Rename a project that you own.

    Repositories, hooks and tokens keep working. So does the old name, until another of your
    projects takes it.

    \b
    Examples:
      thyma project rename default shop
    """
    api = connect(project=name)
    renamed = api.request("PATCH", api.project_path(), {"name": new_name})
    emit(renamed, f"It is now {_label(renamed)}.")


@command("delete")
@click.argument("name")
@click.option("--confirm", metavar="NAME", help="Its name again, instead of being asked for it.")
@dry_run_option
def delete(name: str, confirm: str | None, dry_run: bool) -> None:
    """Erase a project that you own, for every member. There is no undo.

    Other projects and personal memories stay. To keep a copy, run `thyma export --all` first.

    \b
    Examples:
      thyma project delete demo --dry-run
      thyma project delete demo --confirm demo
    """
    api = connect(project=name)
    preview = api.post(api.project_path("delete"), {"dry_run": True})
    if dry_run:
        emit(preview, f"Would erase {_losses(preview)}")
        return
    if confirm is None:
        if not on_terminal():
            raise click.UsageError("Pass --confirm with the project's name, or see --dry-run.")
        echo_err(f"This erases {_losses(preview)}")
        confirm = click.prompt("To confirm, type the project's name", err=True)
    # By ID, so that it is the project that was described.
    deleted = api.post(f"/projects/{preview['id']}/delete", {"confirm": confirm})
    if copy := LocalCopy.find(connect(project=deleted["id"]).target):
        copy.remove()
    lines = [f"Erased {_losses(deleted)}"]
    if api.server.project == deleted["id"]:
        lines.append("It was this machine's default. To choose another: thyma project use NAME")
    emit(deleted, "\n".join(lines))


def _losses(deletion: Json) -> str:
    counts = [counted(deletion[f"{each}s"], each) for each in ("agent", "member", "token")]
    lines = [
        f"{deletion['name']} ({deletion['id']}): {count_memories(deletion['memories'])}, "
        f"{', '.join(counts)} and {counted(deletion['machines'], 'pairing')}."
    ]
    if deletion["files"]:
        lines.append(f"That breaks the pointers in {listed(deletion['files'])}.")
    if deletion["included_by"]:
        lines.append(f"That takes its memories away from {listed(deletion['included_by'])}.")
    return "\n".join(lines)


project = click.Group(
    "project",
    commands=[create, list_projects, use, rename, delete, include, exclude],
    help="Create, choose, rename, delete and include projects.",
)
