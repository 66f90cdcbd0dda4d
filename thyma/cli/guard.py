"""Commands for the guard: `guard`, `allow` and `vocabulary`."""

import os
from pathlib import Path
from typing import Any

import click

from thyma.cli.base import (
    command,
    current_target,
    echo_err,
    emit,
    project_option,
    read_text,
    server,
    table,
)
from thyma.cli.local_copy import TIMEOUT_SECONDS, refresh_guard_cache
from thyma.client.connection import Target
from thyma.client.http import NULL
from thyma.client.tool_session import enclosing_session
from thyma.shared.errors import ThymaError, Unreachable
from thyma.shared.guard.modes import WHOLE_GUARD, Mode, describe_modes, mode_of
from thyma.shared.text.display import counted, shorten

_DEFAULT = "default"


def _target() -> Target | None:
    """The current target, or None if this machine has no usable server or project."""
    try:
        return current_target()
    except Unreachable:
        return None
    except ThymaError as error:
        echo_err(f"Only the built-in rules and the vocabulary apply. {error.message}")
        return None


@project_option
@command
@click.argument("typed", metavar="[COMMAND]", nargs=-1)
@click.option(
    "--rules", "lists_rules", is_flag=True, help="List the rules and their current modes."
)
@click.option(
    "--set",
    "mode",
    type=click.Choice([*map(str, Mode), _DEFAULT]),
    help="Set the mode of the whole guard, or of --rule.",
)
@click.option(
    "--rule", metavar="NAME", help="With --set: a rule or a group, as --rules lists them."
)
def guard(typed: tuple[str, ...], lists_rules: bool, mode: str | None, rule: str | None) -> None:
    """Check a shell command without running it.

    It prints the verdict of a hook that cannot ask: allow, warn or deny. It exits 1 for deny, and
    works offline.

    \b
    Examples:
      thyma guard 'git reset --hard'
      thyma guard --rules
      thyma guard --set warn --rule git.delete-branch
      thyma guard --set off
    """
    if bool(typed) + lists_rules + bool(mode) != 1 or (rule and not mode):
        raise click.UsageError("Give one of: a COMMAND in quotes, --rules, or --set.")
    if len(typed) > 1:
        raise click.UsageError("Put the whole command in quotes: thyma guard 'git push -f'")
    if mode:
        api = server()
        body = {"rule": rule or WHOLE_GUARD, "mode": NULL if mode == _DEFAULT else mode}
        modes = api.request("PATCH", api.project_path("guard"), body)["modes"]
        refresh_guard_cache(api.target)
        emit({"modes": modes}, describe_modes(modes))
    elif lists_rules:
        _list_rules()
    else:
        _check(read_text(typed[0]))


def _check(text: str) -> None:
    from thyma.guard import allowances
    from thyma.guard.environment import guard_environment_at, sync_guard_cache
    from thyma.guard.proof.own_work import load_own_work
    from thyma.guard.verdict import MAX_FINDINGS_SHOWN, judge_command, verdict_of

    target, folder = _target(), Path.cwd()
    environment = guard_environment_at(folder, os.environ, target)
    script = environment.parse(text)
    if target and (session := enclosing_session(target)):
        environment.load_own_work = lambda: load_own_work(session.key)
    if target:
        try:
            api = target.connect(autostart=False)
            api.timeout = TIMEOUT_SECONDS
            environment.mentions = sync_guard_cache(api, script)
        except (ThymaError, OSError) as error:
            echo_err(f"Checked against this machine's copy, which may be out of date. {error}")
    for problem in environment.vocabulary.problems[:MAX_FINDINGS_SHOWN]:
        echo_err(f"The vocabulary file {problem.file} is broken: {problem.message}.")
    findings, code = judge_command(text, environment, script), None
    lines = []
    if (denial := allowances.denial_of(text, folder)) and denial.is_allowed:
        findings = [each for each in findings if not each.mode.stops]
        lines.append("A person has allowed it, for one run.")
    findings = findings[:MAX_FINDINGS_SHOWN]
    if (verdict := verdict_of(findings)) == Mode.DENY:
        code = allowances.record_denial(text, folder)
        lines.append(f"A person can let it through once with `thyma allow {code}`.")
    reply = {
        "verdict": verdict,
        "reasons": [each.text for each in findings],
        "findings": [
            {"source": each.source, "name": each.name or None, "mode": verdict_of([each])}
            for each in findings
        ],
        "code": code,
    }
    emit(reply, "\n".join([verdict, *(f"- {each.text}" for each in findings), *lines]))
    if code:
        raise SystemExit(1)


def _list_rules() -> None:
    from thyma.shared.guard.rules import settable_rules

    guard: dict[str, Any] = {"modes": {}, "warnings": []}
    if _target():
        api = server()
        guard = api.get(api.project_path("guard"))
    modes, counts = dict(guard["modes"]), list(guard["warnings"])
    rows = [
        {
            "rule": rule.id,
            "mode": mode_of(rule.id, rule.mode, modes),
            "default": rule.mode,
            "reason": rule.reason,
            "example": rule.example or None,
            "fired": sum(
                c["warned"] + c["denied"] for c in counts if rule.id in (c["source"], c["name"])
            ),
        }
        for rule in settable_rules()
    ]
    cells = [
        [row["rule"], row["mode"], row["fired"], row["example"] or row["reason"]] for row in rows
    ]
    listing = table([["RULE", "MODE", "FIRED", "FOR EXAMPLE"], *cells])
    emit({"modes": modes, "rules": rows}, f"{listing}\n\n{describe_modes(modes)}")


@project_option
@command
@click.argument("code")
def allow(code: str) -> None:
    """Let one denied command through, once.

    CODE is shown in the denial. The identical command then passes once, in the same folder, within
    an hour. Only a person can do this, and on the machine where it was denied.

    \b
    Examples:
      thyma allow 5f3a9c21
    """
    from thyma.guard import allowances
    from thyma.guard.cache import guard_cache_for

    if target := _target():
        refresh_guard_cache(target)
        if enclosing_session(target) or not guard_cache_for(target).state.get("personal", True):
            raise ThymaError(
                "Only a person can allow a command, not a coding tool or a narrowed token. "
                "Run this in a terminal of your own.",
                code="forbidden",
            )
    denial = allowances.find_denial(code)
    allowances.allow(denial)
    reply = {
        "command": denial.command,
        "folder": denial.folder,
        "seconds": allowances.ALLOWANCE_SECONDS,
    }
    emit(reply, f"Allowed once, within an hour, in {denial.folder}:\n{denial.command}")


@command
def vocabulary() -> None:
    """List the project's preferred terms, and check their files.

    Each Markdown file in .thyma/vocabulary is named for a preferred term, and has a line of
    synonyms. With `synonyms:: npm, yarn` in bun.md, `npm install` gets a warning in favour of
    bun. It exits 1 if a file is broken; the others still apply.

    \b
    Examples:
      thyma vocabulary
    """
    from thyma.guard.environment import vocabulary_at, vocabulary_root
    from thyma.guard.vocabulary import RELATIVE_PATH

    root = vocabulary_root(Path.cwd(), _target())
    found = vocabulary_at(root)
    rows = [[each.preferred, shorten(", ".join(each.synonyms), 100)] for each in found.concepts]
    reply = {
        "terms": [each._asdict() for each in found.concepts],
        "problems": list(map(vars, found.problems)),
    }
    empty = (
        f"No terms. Add a file such as {root / RELATIVE_PATH}/bun.md, with `synonyms:: npm, yarn`."
    )
    emit(reply, table([["USE", "INSTEAD OF"], *rows]) if rows else empty)
    for problem in found.problems:
        echo_err(f"{RELATIVE_PATH / problem.file}: {problem.message}.")
    if found.problems:
        echo_err(f"{counted(len(found.problems), 'problem')}. The other terms still apply.")
        raise SystemExit(1)
