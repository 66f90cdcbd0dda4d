"""The hook before a command: deny it, ask, warn or say nothing. It never approves or rewrites."""

import time
from contextlib import suppress
from itertools import islice

from thyma.guard import allowances
from thyma.guard.cache import guard_cache_for
from thyma.guard.environment import guard_environment_at, sync_guard_cache
from thyma.guard.follow_up import report_changed_command, report_warnings
from thyma.guard.mentions import Mentions
from thyma.guard.proof.hook import own_work_before
from thyma.guard.shell.parser import Script
from thyma.guard.verdict import MAX_FINDINGS_SHOWN, Finding, judge_command
from thyma.hooks.call import HookCall
from thyma.hooks.loaded import loaded_by_tool
from thyma.hooks.log import log_failure
from thyma.hosts.events import Answer, Moment
from thyma.hosts.settings import Scope
from thyma.shared.errors import ThymaError
from thyma.shared.guard.corrections import Correction
from thyma.shared.guard.modes import LearnedSource, Mode
from thyma.shared.text.display import one_line

# The daemon syncs far more often than this, so a hook syncs only when the daemon has not.
_STALE_SECONDS = 30
_DUPLICATE_SECONDS = 3


def sync_if_stale(call: HookCall, script: Script | None = None) -> Mentions | None:
    cache = guard_cache_for(call.target)
    # Without any state, the daemon's first sync may still be in progress.
    is_stale = not cache.state or time.monotonic() - cache.synced_at > _STALE_SECONDS
    if call.server_state.is_reachable and is_stale:
        cache.synced_at = time.monotonic()
        with suppress(ThymaError, OSError):
            return call.server_state.with_timeout(
                lambda: sync_guard_cache(call.target.connect(autostart=False), script)
            )
    return None


def deny_or_warn(call: HookCall) -> Answer:
    command, target = call.event.command, call.target
    if call.event.moment is not Moment.BEFORE_COMMAND or not command:
        return Answer()
    guard_env = guard_environment_at(call.command_folder, target.environment, target)
    guard_env.is_folder_certain = call.event.is_folder_certain
    guard_env.session_corrections = list(map(Correction.from_json, call.session.corrections))
    guard_env.load_own_work = lambda: own_work_before(call)
    script = guard_env.parse(command)
    try:
        guard_env.loaded = frozenset(loaded_by_tool(call))
        guard_env.mentions = sync_if_stale(call, script)
        findings = judge_command(command, guard_env, script)
    except Exception as error:
        # A damaged copy or spool, or a fault in a proof, must not disable the built-in rules.
        log_failure(error)
        guard_env.cache, guard_env.reads_disk = None, False
        findings = judge_command(command, guard_env, script)
    with suppress(OSError):
        if not call.is_duplicate:
            report_changed_command(call, script, findings)
    denials = [each for each in findings if each.mode.stops][:MAX_FINDINGS_SHOWN]
    if denials and not _is_allowed(call):
        _report_counts(call, denials)
        return _stop(call, denials)

    # Warnings past the limit are not marked as seen, so the next such command shows them.
    unseen = (each for each in findings if each.mode is Mode.WARN and call.if_unseen(each.gist))
    warnings = [] if call.is_duplicate else list(islice(unseen, MAX_FINDINGS_SHOWN))
    _report_counts(call, warnings)
    # The warning holds the whole failure, so the hook at the error must not repeat it.
    call.session.known += [each.name for each in warnings if each.source == LearnedSource.FAILURES]
    lines = ["Thyma, about this command:", *_bullets(warnings)] if warnings else []
    for problem in guard_env.vocabulary.problems[:1]:
        lines += call.if_unseen(
            one_line(f"Thyma's vocabulary file {problem.file} is broken: {problem.message}.")
            + " The others still apply. `thyma vocabulary` checks them all."
        )
    return Answer(context="\n".join(lines))


def _stop(call: HookCall, findings: list[Finding]) -> Answer:
    if all(each.mode is Mode.ASK for each in findings) and call.event.can_ask():
        return Answer(
            ask="\n".join(["Thyma wants a person to approve this command.", *_bullets(findings)])
        )
    code = allowances.record_denial(call.event.command, call.command_folder)
    advice = (
        "Do not work around this. If it really must run, ask the user to run "
        f"`thyma allow {code}` in a terminal of their own, then run exactly this command again."
    )
    return Answer(deny="\n".join(["Thyma denied this command.", *_bullets(findings), advice]))


def _bullets(findings: list[Finding]) -> list[str]:
    return [f"- {finding.text}" for finding in findings]


def _is_allowed(call: HookCall) -> bool:
    command, target = call.event.command, call.target
    if allowances.use_allowance(command, call.command_folder):
        return True
    # A hook that is installed twice fires twice for the one command that was allowed.
    denial = allowances.denial_of(command, call.command_folder) if call.is_duplicate else None
    scopes = (Scope(root, target.environment) for root in (target.worktree, None))
    was_just_used = denial is not None and time.time() - denial.used_at < _DUPLICATE_SECONDS
    return was_just_used and all(map(call.host.is_installed, scopes))


def _report_counts(call: HookCall, findings: list[Finding]) -> None:
    with suppress(OSError):  # A full disk must not suppress the denial.
        if not call.is_duplicate:
            report_warnings(call, findings)
