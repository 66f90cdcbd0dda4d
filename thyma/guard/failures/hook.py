"""The hook after a command: record its failure, or record that it fixed an earlier one."""

import re
import time
from contextlib import suppress

from thyma.client.records import short_digest
from thyma.guard.cache import guard_cache_for
from thyma.guard.environment import guard_environment_at, sync_guard_cache
from thyma.guard.failures.classify import failed_step, lacks_program
from thyma.guard.failures.history import History, HistoryEntry
from thyma.guard.failures.index import PastFailure
from thyma.guard.failures.machine import local_key
from thyma.guard.failures.similarity import may_fix, may_prepare
from thyma.guard.failures.steps import Step, with_chain
from thyma.guard.hook import sync_if_stale
from thyma.guard.paths import Workspace
from thyma.hooks.call import HookCall
from thyma.hosts.events import Answer, Moment
from thyma.offline import spool
from thyma.shared.errors import ThymaError
from thyma.shared.guard.error_lines import error_excerpt, error_line, is_local
from thyma.shared.guard.tools import READ_ONLY_PROGRAMS
from thyma.shared.text.display import printable
from thyma.shared.text.personal_data import mask_personal_data
from thyma.shared.text.redaction import redact

COMMAND_LENGTH = 2000
# A command counts as a fix only this soon after the failure.
_FIX_COMMANDS = 10
_FIX_SECONDS = 30 * 60
# After more steps than this, it is unclear which of them helped.
_MAX_PREPARING_STEPS = 3
_CHANGES_FOLDER = re.compile(r"\b(?:cd|pushd|popd)\b")


def capture_outcome(call: HookCall) -> Answer:
    event = call.event
    if call.is_duplicate:
        return Answer()
    if event.moment is Moment.BEFORE_COMMAND and _CHANGES_FOLDER.search(event.command):
        history = History.of(call.target.worktree, call.session.key)
        history.record_start(event.command, call.command_folder)
    elif event.moment is Moment.AFTER_TOOL and event.written:
        call.session.edited_at = time.time()
    elif event.moment is Moment.AFTER_TOOL and event.command and event.exit_code is not None:
        _record_outcome(call, event.exit_code)
    return Answer()


def _record_outcome(call: HookCall, exit_code: int) -> None:
    target, cache = call.target, guard_cache_for(call.target)
    history = History.of(target.worktree, call.session.key)
    folder = history.start_of(call.event.command) or call.command_folder
    guard_env = guard_environment_at(folder, target.environment, target)
    if not (steps := guard_env.steps(call.event.command)):
        return
    sync_if_stale(call)
    command = printable(redact(call.event.command).text).strip()
    if exit_code == 0:
        succeeded = [step for step in with_chain(steps) if not step.is_masked]
        _record_success(call, succeeded, command, history)
        history.add(
            HistoryEntry(
                time.time(), command=command, folder=guard_env.workspace.shorten(str(folder))
            )
        )
    elif cache.captures and (key := _record_failure(call, steps, command, guard_env.workspace)):
        history.add(HistoryEntry(time.time(), failed=key))
    if (
        not cache.is_synced_by_daemon
        and call.server_state.is_reachable
        and spool.pending_reports(target)
    ):
        with suppress(ThymaError):
            call.server_state.with_timeout(
                lambda: sync_guard_cache(target.connect(autostart=False))
            )


def _shareable(command: str) -> str:
    masked = mask_personal_data(command)
    return masked if len(masked) <= COMMAND_LENGTH else f"{masked[:COMMAND_LENGTH]}…"


def _record_failure(call: HookCall, steps: list[Step], command: str, workspace: Workspace) -> str:
    """Report the failure and return its key, or return "" if the failure was expected."""
    cache, exit_code = guard_cache_for(call.target), call.event.exit_code or 1
    output = error_excerpt(workspace.shorten_all(call.event.output))
    if not (step := failed_step(steps, exit_code, output)):
        return ""
    is_missing = step.program_key and lacks_program(step.words, exit_code, output)
    key, line = step.program_key if is_missing else step.key, error_line(output)
    machine = cache.machine if is_missing or is_local(exit_code, line) else ""
    key = local_key(machine, key) if machine else key
    call.report(
        "failure",
        agent=call.session.agent,
        key=key,
        machine=machine,
        words=mask_personal_data("\0".join(step.words)).split("\0"),
        command=_shareable(command),
        exit_code=exit_code,
        output=line,
    )
    return key


def _record_success(call: HookCall, succeeded: list[Step], command: str, history: History) -> None:
    cache = guard_cache_for(call.target)
    failures = cache.failures
    resolved = {key for step in succeeded for key in failures.keys_of(step) if failures.get(key)}
    recent = [entry for entry in history.read(recent=True) if not entry.starting][-_FIX_COMMANDS:]
    last_failed = {entry.failed: position for position, entry in enumerate(recent) if entry.failed}
    for key, position in last_failed.items():
        failure, failed_at = failures.get(key), recent[position].at
        if not failure or time.time() - failed_at > _FIX_SECONDS:
            continue
        if key in resolved:
            # After an edit, the edit is the likelier fix.
            is_edited = call.session.edited_at > failed_at
            fix = "" if is_edited else _preparation(failure, recent[position:], succeeded, command)
            fix_key = short_digest(fix)
        else:
            attempt = None if failure.fix else _other_attempt(failure, succeeded)
            fix, fix_key = (command, attempt.key) if attempt else ("", "")
        if fix and cache.captures:
            call.report("fix", key=key, fix=_shareable(fix), fix_key=fix_key)
        if (fix or key in resolved) and failure.words[0] not in READ_ONLY_PROGRAMS:
            call.session.lesson_due_at = time.time()
    for key in resolved:
        call.report("success", key=key)


def _other_attempt(failure: PastFailure, succeeded: list[Step]) -> Step | None:
    was_read_only = failure.words[0] in READ_ONLY_PROGRAMS
    for step in succeeded:
        is_candidate = step.words and (was_read_only or step.words[0] not in READ_ONLY_PROGRAMS)
        if is_candidate and may_fix(failure.words, failure.output, step.words):
            return step
    return None


def _preparation(
    failure: PastFailure, since: list[HistoryEntry], succeeded: list[Step], command: str
) -> str:
    """The commands between a failure and the same command's success, joined with that command."""
    steps = [entry.command for entry in since if entry.command and may_prepare(entry.command)]
    prepares_itself = len(succeeded) > 1 and succeeded[0].words[:1] != tuple(failure.words[:1])
    if len(steps) > _MAX_PREPARING_STEPS or not (steps or prepares_itself):
        return ""
    fix = " && ".join([*dict.fromkeys(steps), command])
    return "" if _shareable(fix) == failure.command else fix
