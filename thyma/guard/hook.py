"""Before a command: deny it, warn about it, or say nothing. It never grants or rewrites."""

import time
from contextlib import suppress

from thyma.guard import allowances
from thyma.guard.cache import guard_cache_for
from thyma.guard.environment import guard_environment_at, sync_guard_cache
from thyma.guard.mentions import Mentions
from thyma.guard.shell.parser import Script
from thyma.guard.verdict import MAX_FINDINGS_SHOWN, Finding, judge_command
from thyma.hooks.call import HookCall
from thyma.hooks.log import log_failure
from thyma.hosts.events import Answer, Moment
from thyma.hosts.settings import Scope
from thyma.shared.errors import ThymaError
from thyma.shared.guard.corrections import Correction
from thyma.shared.guard.modes import Mode
from thyma.shared.text.display import one_line

# The daemon exchanges far more often, so only a hook that finds it cold asks for itself.
_STALE_SECONDS = 30
_TWIN_SECONDS = 3


def catch_up_if_stale(visit: HookCall, script: Script | None = None) -> Mentions | None:
    knowledge = guard_cache_for(visit.target)
    # With no state yet, the daemon's first exchange may have begun and not ended.
    is_stale = not knowledge.state or time.monotonic() - knowledge.exchanged_at > _STALE_SECONDS
    if visit.news.is_reachable and is_stale:
        knowledge.exchanged_at = time.monotonic()
        with suppress(ThymaError, OSError):
            return visit.news.in_time(
                lambda: sync_guard_cache(visit.target.connect(autostart=False), script)
            )
    return None


def guard(visit: HookCall) -> Answer:
    command, target = visit.event.command, visit.target
    if visit.event.moment is not Moment.BEFORE_COMMAND or not command:
        return Answer()
    setting = guard_environment_at(target.folder, target.environment, target)
    setting.session_corrections = list(map(Correction.from_json, visit.session.corrections))
    script = setting.read(command)
    try:
        setting.mentions = catch_up_if_stale(visit, script)
        findings = judge_command(command, setting, script)
    except Exception as error:
        # A damaged copy or spool must not take the built-in rules with it.
        log_failure(error)
        setting.knowledge = None
        findings = judge_command(command, setting, script)
    denials = [each for each in findings if each.mode is Mode.DENY][:MAX_FINDINGS_SHOWN]
    if denials and not _is_allowed(visit):
        _count(visit, denials)
        code = allowances.record_denial(command, target.folder)
        advice = (
            "Do not work around this. If it really must run, ask the user to run "
            f"`thyma allow {code}` in a terminal of their own, then run exactly this command again."
        )
        return Answer(deny="\n".join(["Thyma denied this command.", *_listed(denials), advice]))

    # The rest are not marked as told, so they get their turn at the next such command.
    unheard = (each for each in findings if each.mode is Mode.WARN and visit.once(each.gist))
    warnings = [
        each
        for _, each in zip(range(MAX_FINDINGS_SHOWN * (not visit.is_echo)), unheard, strict=False)
    ]
    _count(visit, warnings)
    lines = ["Thyma, about this command:", *_listed(warnings)] if warnings else []
    for problem in setting.vocabulary.problems[:1]:
        lines += visit.once(
            one_line(f"Thyma's vocabulary file {problem.file} is broken: {problem.message}.")
            + " The others still apply. `thyma vocabulary` checks them all."
        )
    return Answer(context="\n".join(lines))


def _listed(findings: list[Finding]) -> list[str]:
    return [f"- {finding.text}" for finding in findings]


def _is_allowed(visit: HookCall) -> bool:
    command, target = visit.event.command, visit.target
    if allowances.use_allowance(command, target.folder):
        return True
    # A hook that is installed twice fires twice for the one command that was allowed.
    denial = allowances.denial_of(command, target.folder) if visit.is_echo else None
    scopes = (Scope(root, target.environment) for root in (target.worktree, None))
    was_just_used = denial is not None and time.time() - denial.used_at < _TWIN_SECONDS
    return was_just_used and all(map(visit.host.is_installed, scopes))


def _count(visit: HookCall, findings: list[Finding]) -> None:
    with suppress(OSError):  # A full disk must not turn a denial into silence.
        for each in findings:
            if (name := each.name or each.key) and not visit.is_echo:
                visit.report(
                    "warning", source=each.source, name=name, denied=each.mode is Mode.DENY
                )
