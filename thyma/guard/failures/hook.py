"""After a command: capturing its failure, or the fix and end of an earlier one."""

import re
import time
from contextlib import suppress

from thyma.client.records import key_of
from thyma.guard.cache import guard_cache_for
from thyma.guard.environment import guard_environment_at, sync_guard_cache
from thyma.guard.failures.classify import failed_step, lacks_program
from thyma.guard.failures.history import History, Ran
from thyma.guard.failures.index import PastFailure
from thyma.guard.failures.machine import local_key
from thyma.guard.failures.similarity import may_fix, may_prepare
from thyma.guard.failures.steps import Step, with_chain
from thyma.guard.hook import catch_up_if_stale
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
# A fix comes soon after its failure.
_FIX_COMMANDS = 10
_FIX_SECONDS = 30 * 60
# After more steps than this, there is no telling which of them helped.
_MAX_PREPARING_STEPS = 3
_MOVES = re.compile(r"\b(?:cd|pushd|popd)\b")


def capture_outcome(visit: HookCall) -> Answer:
    event = visit.event
    if visit.is_echo or event.moment not in (Moment.BEFORE_COMMAND, Moment.AFTER_TOOL):
        return Answer()
    history = History.of(visit.target.worktree, visit.session.key)
    if event.moment is Moment.BEFORE_COMMAND:
        if _MOVES.search(event.command):
            history.note_start(event.command, visit.target.folder)
    elif event.written:
        visit.session.edited_at = time.time()
    elif event.command and event.exit_code is not None:
        _note_outcome(visit, event.exit_code, history)
    return Answer()


def _note_outcome(visit: HookCall, exit_code: int, history: History) -> None:
    target, knowledge = visit.target, guard_cache_for(visit.target)
    folder = history.start_of(visit.event.command) or target.folder
    setting = guard_environment_at(folder, target.environment, target)
    if not (steps := setting.steps(visit.event.command)):
        return
    catch_up_if_stale(visit)
    command = printable(redact(visit.event.command).text).strip()
    if exit_code == 0:
        worked = [step for step in with_chain(steps) if not step.is_masked]
        _note_success(visit, worked, command, history)
        history.add(Ran(time.time(), command=command, folder=setting.place.shorten(str(folder))))
    elif knowledge.captures and (key := _note_failure(visit, steps, command, setting.place)):
        history.add(Ran(time.time(), failed=key))
    if not knowledge.is_kept_fresh and visit.news.is_reachable and spool.waiting_reports(target):
        with suppress(ThymaError):
            visit.news.in_time(lambda: sync_guard_cache(target.connect(autostart=False)))


def _shareable(command: str) -> str:
    masked = mask_personal_data(command)
    return masked if len(masked) <= COMMAND_LENGTH else f"{masked[:COMMAND_LENGTH]}…"


def _note_failure(visit: HookCall, steps: list[Step], command: str, place: Workspace) -> str:
    """Returns the failure's key, or nothing if the failure was an expected one."""
    knowledge, exit_code = guard_cache_for(visit.target), visit.event.exit_code or 1
    output = error_excerpt(place.shorten_all(visit.event.output))
    if not (step := failed_step(steps, exit_code, output)):
        return ""
    is_missing = step.program_key and lacks_program(step.words, exit_code, output)
    key, line = step.program_key if is_missing else step.key, error_line(output)
    machine = knowledge.machine if is_missing or is_local(exit_code, line) else ""
    key = local_key(machine, key) if machine else key
    visit.report(
        "failure",
        agent=visit.session.agent,
        key=key,
        machine=machine,
        words=mask_personal_data("\0".join(step.words)).split("\0"),
        command=_shareable(command),
        exit_code=exit_code,
        output=line,
    )
    return key


def _note_success(visit: HookCall, worked: list[Step], command: str, history: History) -> None:
    knowledge = guard_cache_for(visit.target)
    failures = knowledge.failures
    ended = {key for step in worked for key in failures.keys_of(step) if failures.get(key)}
    recent = [ran for ran in history.read(recent=True) if not ran.starting][-_FIX_COMMANDS:]
    last_failed = {ran.failed: position for position, ran in enumerate(recent) if ran.failed}
    for key, position in last_failed.items():
        failure, failed_at = failures.get(key), recent[position].at
        if not failure or time.time() - failed_at > _FIX_SECONDS:
            continue
        if key in ended:
            # After an edit, the edit is the likelier fix.
            is_edited = visit.session.edited_at > failed_at
            fix = "" if is_edited else _preparation(failure, recent[position:], worked, command)
            fix_key = key_of(fix)
        else:
            attempt = None if failure.fix else _other_attempt(failure, worked)
            fix, fix_key = (command, attempt.key) if attempt else ("", "")
        if fix and knowledge.captures:
            visit.report("fix", key=key, fix=_shareable(fix), fix_key=fix_key)
        if (fix or key in ended) and failure.words[0] not in READ_ONLY_PROGRAMS:
            visit.session.lesson_due_at = time.time()
    for key in ended:
        visit.report("success", key=key)


def _other_attempt(failure: PastFailure, worked: list[Step]) -> Step | None:
    only_looked = failure.words[0] in READ_ONLY_PROGRAMS
    for step in worked:
        is_candidate = step.words and (only_looked or step.words[0] not in READ_ONLY_PROGRAMS)
        if is_candidate and may_fix(failure.words, failure.output, step.words):
            return step
    return None


def _preparation(failure: PastFailure, since: list[Ran], worked: list[Step], command: str) -> str:
    """What ran between a failure and the same command's success, followed by that command."""
    steps = [ran.command for ran in since if ran.command and may_prepare(ran.command)]
    prepares_itself = len(worked) > 1 and worked[0].words[:1] != tuple(failure.words[:1])
    if len(steps) > _MAX_PREPARING_STEPS or not (steps or prepares_itself):
        return ""
    fix = " && ".join([*dict.fromkeys(steps), command])
    return "" if _shareable(fix) == failure.command else fix
