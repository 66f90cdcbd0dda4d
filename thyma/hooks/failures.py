"""After a command: capturing its failure, or the fix and end of an earlier one."""

import re
import time
from contextlib import suppress

from thyma.client.records import key_of
from thyma.errors import ThymaError
from thyma.experience.history import History, Ran
from thyma.experience.knowledge import knowledge_of
from thyma.experience.machine import local_key
from thyma.experience.past_failures import PastFailure
from thyma.experience.surroundings import catch_up, setting_at
from thyma.guard.error_lines import error_line, is_local, telling_part
from thyma.guard.failures import failed_step, lacks_program
from thyma.guard.likeness import may_fix, may_prepare
from thyma.guard.paths import Place
from thyma.guard.steps import Step, with_chain
from thyma.guard.tools import LOOKING_PROGRAMS
from thyma.hooks.guarding import catch_up_if_stale
from thyma.hooks.visit import Visit
from thyma.hosts.events import Answer, Moment
from thyma.offline import spool
from thyma.text.display import printable
from thyma.text.personal_data import mask_personal_data
from thyma.text.redaction import redact

COMMAND_LENGTH = 2000
# A fix comes soon after its failure.
_FIX_COMMANDS = 10
_FIX_SECONDS = 30 * 60
# After more steps than this, there is no telling which of them helped.
_MOST_PREPARING_STEPS = 3
_MOVES = re.compile(r"\b(?:cd|pushd|popd)\b")


def capture_outcome(visit: Visit) -> Answer:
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


def _note_outcome(visit: Visit, exit_code: int, history: History) -> None:
    target, knowledge = visit.target, knowledge_of(visit.target)
    folder = history.start_of(visit.event.command) or target.folder
    setting = setting_at(folder, target.environment, target)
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
            visit.news.in_time(lambda: catch_up(target.connect(autostart=False)))


def _shareable(command: str) -> str:
    masked = mask_personal_data(command)
    return masked if len(masked) <= COMMAND_LENGTH else f"{masked[:COMMAND_LENGTH]}…"


def _note_failure(visit: Visit, steps: list[Step], command: str, place: Place) -> str:
    """Returns the failure's key, or nothing if the failure was an expected one."""
    knowledge, exit_code = knowledge_of(visit.target), visit.event.exit_code or 1
    output = telling_part(place.shorten_all(visit.event.output))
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


def _note_success(visit: Visit, worked: list[Step], command: str, history: History) -> None:
    knowledge = knowledge_of(visit.target)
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
        if (fix or key in ended) and failure.words[0] not in LOOKING_PROGRAMS:
            visit.session.lesson_due_at = time.time()
    for key in ended:
        visit.report("success", key=key)


def _other_attempt(failure: PastFailure, worked: list[Step]) -> Step | None:
    only_looked = failure.words[0] in LOOKING_PROGRAMS
    for step in worked:
        is_candidate = step.words and (only_looked or step.words[0] not in LOOKING_PROGRAMS)
        if is_candidate and may_fix(failure.words, failure.output, step.words):
            return step
    return None


def _preparation(failure: PastFailure, since: list[Ran], worked: list[Step], command: str) -> str:
    """What ran between a failure and the same command's success, followed by that command."""
    steps = [ran.command for ran in since if ran.command and may_prepare(ran.command)]
    prepares_itself = len(worked) > 1 and worked[0].words[:1] != tuple(failure.words[:1])
    if len(steps) > _MOST_PREPARING_STEPS or not (steps or prepares_itself):
        return ""
    fix = " && ".join([*dict.fromkeys(steps), command])
    return "" if _shareable(fix) == failure.command else fix
