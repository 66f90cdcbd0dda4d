"""The checks of `thyma doctor`: each step from a coding tool to the server, with its fix."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from thyma import __version__
from thyma.client.agent_name import agent_name
from thyma.client.connection import Connection, Target, locate
from thyma.client.project_file import RELATIVE_PATH, main_checkout
from thyma.client.tool_token import load_grant, use_tool_token
from thyma.daemon import control, relays, wire
from thyma.guard.cache import guard_cache_for
from thyma.guard.environment import vocabulary_at, vocabulary_root
from thyma.hooks.last_run import last_run_at
from thyma.hooks.log import log_file
from thyma.hooks.pause import paused_until
from thyma.hosts import HOSTS
from thyma.hosts.base import Host
from thyma.hosts.settings import Scope, bin_folder
from thyma.install.ignored import for_every_worktree, ignored_files, is_project_file_ignored
from thyma.install.installer import InstallPlan, advice_if_hooks_are_off, hosts_on_this_machine
from thyma.offline import spool
from thyma.offline.copy import LocalCopy
from thyma.shared.errors import ThymaError, Unreachable
from thyma.shared.guard.modes import describe_modes
from thyma.shared.json_type import Json
from thyma.shared.text.display import age, counted, listed

Status = Literal["ok", "warning", "problem"]


@dataclass(frozen=True)
class Check:
    name: str
    status: Status
    detail: str
    fix: str | None = None
    # For a coding tool: when each hook last fired in this worktree.
    last_fired: dict[str, str | None] = field(default_factory=dict)
    code: str | None = None


def run_checks(root: Path) -> Iterator[Check]:
    target = None
    try:
        target = locate(Path.cwd(), os.environ)
        yield from _check_server(target)
    except ThymaError as error:
        yield Check("server", "problem", error.message, code=error.code)
    yield from _check_daemon()
    yield from _check_offline(target)
    yield from _check_guard(target)
    scopes = (Scope(root, os.environ), Scope(None, os.environ))
    present = hosts_on_this_machine(scopes[0])
    connected = {host: [s for s in scopes if host.is_installed(s)] for host in HOSTS.values()}
    main = main_checkout(root)
    for host, installed in connected.items():
        if installed:
            yield _check_host(host, installed, root, target)
        elif main and host.is_installed(Scope(main, os.environ)):
            detail = f"Connected in {main}, but git did not bring its files to this worktree."
            yield Check(host.name, "warning", detail, for_every_worktree([host]))
        elif host in present:
            yield Check(
                host.name, "warning", "Found, but not connected.", f"thyma install {host.name}"
            )
    yield from _check_ignored(root, [h for h, found in connected.items() if found == [scopes[0]]])
    if any(connected.values()):
        yield from _check_programs()
    elif not present:
        yield Check("tools", "warning", "No coding tool is connected.", "thyma install HOST")


def _check_ignored(root: Path, hosts: list[Host]) -> Iterator[Check]:
    if lacking := [host for host in hosts if ignored_files(root.resolve(), host)]:
        ignored = listed(ignored_files(root.resolve(), *lacking), 3)
        detail = f"It ignores {ignored}, which a new worktree needs."
        yield Check("git", "warning", detail, for_every_worktree(lacking))
    if is_project_file_ignored(root.resolve()):
        detail = f"It ignores {RELATIVE_PATH}, so other clones will not find this project."
        yield Check("git", "warning", detail, f"git add -f {RELATIVE_PATH}")


def _check_guard(target: Target | None) -> Iterator[Check]:
    yield Check("guard", "ok", describe_modes(guard_cache_for(target).modes if target else {}))
    for problem in vocabulary_at(vocabulary_root(Path.cwd(), target)).problems[:3]:
        yield Check(
            "vocabulary", "warning", f"{problem.file}: {problem.message}.", "thyma vocabulary"
        )


def _check_server(target: Target) -> Iterator[Check]:
    api = target.connect(autostart=False)
    api.timeout = 10
    try:
        status = api.get("/status")
    except Unreachable:
        raise
    except ThymaError as error:
        yield Check("server", "ok", api.url)
        yield Check("token", "problem", error.message, code=error.code)
        return
    detail = f"{api.url}, version {status['version']}, {status['search']['mode']} search"
    yield Check("server", "ok", detail)
    for warning in status.get("warnings", []):
        yield Check("jobs", "warning", warning)
    try:
        project = api.get(api.project_path())
    except ThymaError as error:
        # The tools' token is for one project, so its failure would only mislead here.
        yield Check("project", "problem", error.message, "thyma init --project NAME")
        return
    yield _check_tool_token(target, status["user"])
    yield from _check_project(api, project)


def _check_tool_token(target: Target, user: str) -> Check:
    api = target.connect(autostart=False)
    try:
        if load_grant(target):
            use_tool_token(api)
        token = api.get("/whoami")
    except ThymaError as error:
        return Check("token", "problem", f"The tools' token fails ({error.code}).", "thyma install")
    if token["read_only"]:
        return Check("token", "warning", f"{token['id']} is read-only, so agents can save nothing.")
    narrowed = "" if token["personal"] else ", narrowed"
    return Check("token", "ok", f"{token['id']} ({user}{narrowed})")


def _check_project(api: Connection, project: Json) -> Iterator[Check]:
    if api.target.named_project:
        yield Check("project", "ok", f"{project['name']}, from {api.project[1]}")
    else:
        detail = "This folder names no project, so hooks do nothing here."
        yield Check("project", "warning", detail, "thyma init")
    if project["plan"] == "pro":
        yield Check("plan", "ok", "Pro")
    else:
        yield Check(
            "plan", "warning", "Free: agents can read memories, but save none.", "thyma plan"
        )


def _check_daemon() -> Iterator[Check]:
    if paused_until():
        yield Check("hooks", "warning", "They are paused.", "thyma pause --off")
    status = control.status()
    if not wire.is_enabled():
        detail = "Off, so hooks are slow and there is no local copy."
        yield Check("daemon", "warning", detail, "unset THYMA_DAEMON")
    elif status is None and control.is_running():
        yield Check("daemon", "problem", "It is frozen, so hooks are slow.", "thyma daemon stop")
    elif status is None:
        yield Check("daemon", "ok", "Not running; the next hook starts it.")
    elif (status["version"], status["installation"]) != (__version__, wire.installation()):
        detail = f"It runs another Thyma, from {status['installation']}."
        yield Check("daemon", "warning", detail, "thyma install")
    else:
        yield Check("daemon", "ok", f"Running as process {status['pid']}.")
    if log_file().exists():
        detail = f"A hook or the daemon has failed; the details are in {log_file()}."
        yield Check("daemon", "warning", detail, "Report it, then delete that file.")


def _check_offline(target: Target | None) -> Iterator[Check]:
    copy = LocalCopy.find(target) if target else None
    if copy and (synced_at := copy.shared.synced_at):
        yield Check("local copy", "ok", f"Updated {age(synced_at)}.")
    entries = spool.acknowledged_entries()
    if refused := sum(entry.refusal is not None for entry in entries):
        detail = f"The server refused {counted(refused, 'queued write')}."
        yield Check("spool", "problem", detail, "thyma spool")
    elif entries:
        detail = f"{counted(len(entries), 'write')} not yet delivered."
        yield Check("spool", "warning", detail, "thyma spool")


def _check_programs() -> Iterator[Check]:
    if (kind := relays.installed_kind()) is None:
        detail = f"{relays.relay_file()} is missing, or was built for another installation."
        yield Check("hook program", "problem", detail, "thyma install")
    elif kind == "Python":
        detail = "In Python, which is slow. With Perl or a C compiler it is five times as fast."
        yield Check(
            "hook program",
            "warning",
            detail,
            f"Install one, delete {bin_folder()}, and run `thyma install`.",
        )
    else:
        yield Check("hook program", "ok", f"In {kind}.")
    if not shutil.which("thyma"):
        link = f"ln -s {bin_folder() / 'thyma'} ~/.local/bin/"
        yield Check("PATH", "warning", "`thyma` is not on it, so allow rules do not apply.", link)


def _check_host(host: Host, scopes: list[Scope], root: Path, target: Target | None) -> Check:
    times = {hook.moment: last_run_at(root, host.name, hook.moment) for hook in host.hooks}
    fired = {str(m): at.isoformat(timespec="seconds") if at else None for m, at in times.items()}
    for scope in scopes:
        plan = InstallPlan(scope)
        again = f"thyma install {host.name}{'' if scope.root else ' --user'}"
        try:
            plan.install(host, allow=False)
        except ThymaError as error:
            return Check(host.name, "problem", error.message, None, fired)
        if stale := [str(file.path) for file in reversed([*plan.draft.changes])]:
            # The hooks matter most, and are planned after the skills.
            detail = f"Missing or out of date: {listed(stale, 3)}"
            return Check(host.name, "problem", detail, again, fired)
    if advice := advice_if_hooks_are_off(host, Scope(root, os.environ)):
        return Check(host.name, "problem", "Its settings turn hooks off.", advice, fired)
    where = " and ".join("this repository" if scope.root else "you" for scope in scopes)
    agent = f", as {agent_name(target, host.name).name}" if target else ""
    if any(fired.values()):
        return Check(host.name, "ok", f"Connected for {where}{agent}.", None, fired)
    steps = " ".join(["Start a new session in it.", *host.manual_steps(scopes[0])])
    detail = f"Connected for {where}{agent}, but no hook has fired here yet."
    return Check(host.name, "warning", detail, steps, fired)
