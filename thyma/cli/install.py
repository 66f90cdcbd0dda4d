"""Commands that connect and disconnect coding tools."""

import os
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

import click

from thyma.cli.base import command, emit, on_terminal
from thyma.cli.local_copy import guard_modes
from thyma.cli.options import dry_run_option
from thyma.cli.projects import init_repository
from thyma.cli.seed import offer_seeding
from thyma.client.agent_name import agent_name, save_agent_name
from thyma.client.connection import Target, locate, setting
from thyma.client.http import Refused
from thyma.client.project_file import RELATIVE_PATH, find_project_file, worktree_of
from thyma.client.tool_token import delete_grant, use_tool_token
from thyma.daemon import control, relays
from thyma.hooks.pause import paused_until
from thyma.hosts import HOSTS
from thyma.hosts.base import Host
from thyma.hosts.settings import Component, Scope, bin_folder
from thyma.install.draft import Draft, FileDraft
from thyma.install.ignored import steps_to_share
from thyma.install.installer import (
    InstallPlan,
    advice_if_hooks_are_off,
    hosts_on_this_machine,
    skill_or_file,
)
from thyma.shared.errors import ThymaError, Unreachable
from thyma.shared.guard.modes import WHOLE_GUARD, Mode, describe_modes
from thyma.shared.json_type import Json
from thyma.shared.text.names import name_problem

_HOST_ALIASES = {"claude": "claude-code", "gemini-cli": "gemini", "agy": "antigravity"}


class HostChoice(click.Choice[str]):
    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return super().convert(_HOST_ALIASES.get(value.lower(), value.lower()), param, ctx)


_hosts_argument = click.argument(
    "names", metavar="[HOST]...", nargs=-1, type=HostChoice(list(HOSTS))
)
_user_option = click.option("--user", is_flag=True, help="For you, in all of your repositories.")


def _scope(user: bool) -> Scope:
    if user:
        return Scope(None, os.environ)
    if (root := worktree_of(Path.cwd())) == Path.home().resolve():
        raise ThymaError("This is your home folder. Run it in a repository, or add --user.")
    return Scope(root, os.environ)


@command
@_hosts_argument
@click.option("--agent", metavar="NAME", help="The agent's name here; not committed.")
@_user_option
@click.option(
    "--allow/--no-allow",
    default=None,
    help="Let agents read and save without a prompt. [default: ask on a terminal, else no]",
)
@dry_run_option
def install(
    names: tuple[str, ...], agent: str | None, user: bool, allow: bool | None, dry_run: bool
) -> None:
    """Connect coding tools to Thyma, with skills, hooks and MCP.

    HOST is claude-code, codex, copilot, cursor, gemini, opencode, antigravity or muse. Without
    one, it connects those that it finds. It runs `thyma init` if the repository needs it, and
    adds to your configuration without disturbing it. The files are safe to commit.

    \b
    Examples:
      thyma install
      thyma install claude-code --agent billing-agent --allow
      thyma install codex --user --dry-run
    """
    scope = _scope(user)
    if agent is not None and (problem := name_problem(agent := agent.strip())):
        raise ThymaError(f"That is not a valid agent name. {problem}", code="invalid_name")
    hosts = [HOSTS[name] for name in dict.fromkeys(names)] or hosts_on_this_machine(scope)
    hosts = hosts or [host for host in HOSTS.values() if host.is_installed(scope)]
    if not hosts:
        raise ThymaError(f"No coding tool was found. Name one: {', '.join(HOSTS)}.", code="no_host")
    lacking_rules = [host for host in hosts if _lacks_allow_rules(host, scope)]
    if allow is None and lacking_rules and on_terminal() and not dry_run:
        question = "Let agents read, save, undo and send messages in Thyma without asking you?"
        allow = click.confirm(question, default=True, err=True)
    plan = InstallPlan(scope)
    for host in hosts:
        plan.install(host, allow=bool(allow))
    needs_init = bool(scope.root) and find_project_file(worktree_of(Path.cwd())) is None
    if dry_run:
        if needs_init:
            plan.notes.append(f"It would run `thyma init`, which writes {RELATIVE_PATH}.")
        return _show_diff(plan, hosts)

    lines = [init_repository(None, None, advise_commit=False)[1], ""] if needs_init else []
    target = _connect_this_machine(plan, is_required=bool(scope.root))
    plan.apply()
    relay = relays.install_relay()
    agents = _name_agents(target, hosts, agent, plan)

    next_steps = [
        f"{host.title}: {step}"
        for host in hosts
        for step in (advice_if_hooks_are_off(host, scope), *host.manual_steps(scope))
        if step
    ]
    if allow is None and lacking_rules:
        again = shlex.join(["thyma", "install", *names, *(["--user"] if user else []), "--allow"])
        next_steps.append(f"So that agents are not asked at each `thyma` call, run `{again}`.")
    seeded, to_seed = offer_seeding(scope.root.resolve()) if scope.root else ([], [])
    next_steps += [*to_seed, *_machine_steps(relay, target)]
    if scope.root:
        has_changes = bool(plan.draft.changes or needs_init)
        next_steps += steps_to_share(scope.root.resolve(), hosts, has_changes=has_changes)
    for host in hosts:
        name = f", as the agent {agents[host.name]}" if agents else ""
        lines.append(f"{host.title} is connected{name}.")
    changed = [*([f"  created  {RELATIVE_PATH}"] if needs_init else []), *_changed(plan)]
    lines += changed or ["  The files were in place already."]
    modes = guard_modes(target)
    lines.append(f"{describe_modes(modes)} `thyma guard --rules` lists the rules.")
    lines += [*plan.notes, *seeded, "", "Next:", *(f"  - {step}" for step in next_steps)]
    lines.append("  - Start a new session in the tool. `thyma doctor` shows whether hooks fire.")
    emit(
        _as_json(plan, hosts)
        | {"agents": agents, "to_do": next_steps, "guard": {WHOLE_GUARD: Mode.ASK} | modes},
        "\n".join(lines),
    )
    return None


def _lacks_allow_rules(host: Host, scope: Scope) -> bool:
    draft = Draft(scope.root)
    rules = [each for each in host.settings(scope) if each.part is Component.ALLOW]
    return any(not draft.file(rule.file).has(rule) for rule in rules[:1])


def _connect_this_machine(plan: InstallPlan, *, is_required: bool) -> Target | None:
    """Get the token that the coding tools will use. Returns None if this folder has no project."""
    if not (is_required or setting("THYMA_PROJECT") or find_project_file(Path.cwd())):
        return None
    target = locate(Path.cwd(), os.environ)
    try:
        api = target.connect()
        api.get(api.project_path())
        try:
            use_tool_token(api)
            api.get("/whoami")
        except Refused:
            delete_grant(target)
            use_tool_token(target.connect())
    except Unreachable as error:
        plan.notes.append(f"{error.message} Hooks will connect when it is back.")
    return target


def _name_agents(
    target: Target | None, hosts: Sequence[Host], given: str | None, plan: InstallPlan
) -> dict[str, str]:
    for host in hosts if given else []:
        save_agent_name(worktree_of(Path.cwd()), host.name, str(given), as_default=True)
    if target is None:
        return {}
    names = {host.name: agent_name(target, host.name) for host in hosts}
    for name in set(names.values()):
        if given and name.name != given:
            plan.notes.append(f"The name from {name.source} wins over --agent here.")
        control.watch_project(target, name.name)
    return {host: name.name for host, name in names.items()}


def _machine_steps(relay: str | None, target: Target | None) -> list[str]:
    steps = []
    if target is None:
        steps.append("Run `thyma init` in each repository. Hooks do nothing in the others.")
    if relay is None:
        steps.append(f"No hook program could be run in {bin_folder()}. See `thyma doctor`.")
    if not shutil.which("thyma"):
        link = shlex.join(["ln", "-s", str(bin_folder() / "thyma")])
        steps.append(f"Put `thyma` on the PATH, where agents look for it: {link} ~/.local/bin/")
    if paused_until():
        steps.append("Hooks are paused. Run `thyma pause --off`.")
    return steps


@command
@_hosts_argument
@_user_option
@dry_run_option
def uninstall(names: tuple[str, ...], user: bool, dry_run: bool) -> None:
    """Remove what `thyma install` added to a coding tool's configuration.

    Without HOST, it disconnects every tool. Memories and .thyma/project.toml stay.

    \b
    Examples:
      thyma uninstall codex
      thyma uninstall --user --dry-run
    """
    scope = _scope(user)
    hosts = [HOSTS[name] for name in dict.fromkeys(names)]
    hosts = hosts or [host for host in HOSTS.values() if host.is_installed(scope)]
    plan = InstallPlan(scope)
    plan.uninstall(hosts)
    other = Scope(worktree_of(Path.cwd()) if user else None, os.environ)
    for host in (HOSTS[name] for name in names or HOSTS):
        if host.is_installed(other):
            advice = f"thyma uninstall {host.name}{'' if user else ' --user'}"
            where = "this repository" if user else "you"
            plan.notes.append(f"{host.title} is still connected for {where}: `{advice}`.")
    if dry_run:
        return _show_diff(plan, hosts)
    plan.apply()
    done = f"Disconnected {', '.join(host.title for host in hosts)}."
    lines = [done, *_changed(plan)] if plan.draft.changes else ["There was nothing to remove."]
    emit(_as_json(plan, hosts), "\n".join([*lines, *plan.notes]))
    return None


def _action(file: FileDraft) -> str:
    return "removed" if file.text is None else "changed" if file.old else "created"


def _short(path: Path, plan: InstallPlan) -> str:
    if plan.scope.root:
        return str(path.relative_to(plan.scope.root.resolve()))
    home = Path.home().resolve()
    return f"~/{path.relative_to(home)}" if path.is_relative_to(home) else str(path)


def _changed(plan: InstallPlan) -> list[str]:
    actions: dict[str, str] = {}
    for file in plan.draft.changes:
        name, action = skill_or_file(_short(file.path, plan)), _action(file)
        actions[name] = action if actions.get(name, action) == action else "changed"
    return [f"  {action}  {name}" for name, action in actions.items()]


def _as_json(plan: InstallPlan, hosts: Sequence[Host]) -> Json:
    return {
        "hosts": [host.name for host in hosts],
        "scope": "project" if plan.scope.root else "user",
        "files": [{"path": str(file.path), "action": _action(file)} for file in plan.draft.changes],
        "notes": plan.notes,
    }


def _show_diff(plan: InstallPlan, hosts: Sequence[Host]) -> None:
    diff = "\n".join(file.diff(_short(file.path, plan)) for file in plan.draft.changes)
    text = "\n".join([diff or "Nothing would change.", *plan.notes])
    emit(_as_json(plan, hosts) | {"dry_run": True, "diff": diff}, text)
