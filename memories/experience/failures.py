"""Captured command failures. Each has an episode, a count and perhaps a fix."""

import re
from dataclasses import dataclass
from datetime import datetime

from django.db.models import QuerySet

from agents.writes import ensure_agent
from memories.experience.corrections import store_with_source
from memories.experience.guard import advance_clock, locked
from memories.experience.models import FAILURE, FailureQuerySet
from memories.journal import Event, Journal, record_job, require_allowed
from memories.models import Action, Failure, Memory, MemoryType
from memories.models.memory import Content
from memories.writes.copies import live_duplicate
from memories.writes.late import refuse_if_purged_since
from projects.access import Actor
from projects.errors import NotFound
from projects.validation import Redactor, quoted
from thyma.shared.guard.error_lines import error_line
from thyma.shared.text import ids
from thyma.shared.text.personal_data import mask_personal_data

# Importance is computed in Python, so only this many of the latest and of the most frequent are
# ranked.
_MAX_RANKED = 1000


@dataclass(frozen=True, kw_only=True)
class Failed:
    key: str
    words: list[str]
    command: str
    exit_code: int
    output: str
    machine: str = ""


def failures_of(actor: Actor) -> FailureQuerySet:
    """Failures are visible to the whole team, although their episodes are not."""
    return Failure.objects.filter(project=actor.project).intact().select_related("memory__agent")


def most_important(failures: QuerySet[Failure], limit: int) -> list[Failure]:
    candidates = {
        *failures.order_by("-last_failed_at")[:_MAX_RANKED],
        *failures.order_by("-count")[:_MAX_RANKED],
    }
    return sorted(candidates, key=lambda each: (each.is_retired, -each.importance, -each.pk))[
        :limit
    ]


def _content(failure: Failure) -> Content:
    where = f" on one machine ({failure.machine[:6]})" if failure.machine else ""
    lines = [f"`{failure.command}` failed with exit code {failure.exit_code}{where}."]
    lines.append(failure.output)
    lines.append(failure.fix and f"What worked afterwards: `{failure.fix}`")
    return Content(body="\n".join(filter(None, lines)))


def _save(journal: Journal, failure: Failure) -> None:
    memory = failure.memory
    if (content := _content(failure)).hash != memory.content_hash:
        before = memory.content
        memory.set_content(content)
        if live_duplicate(memory):
            memory.set_content(before)
        else:
            journal.save([memory], Event.EDITED)
    failure.content_hash, failure.sequence = memory.content_hash, advance_clock(journal.project)
    failure.save()


def _without_numbers(output: str) -> str:
    return re.sub(r"\d+", "", output)


def capture(actor: Actor, agent_name: str, failed: Failed, at: datetime) -> None:
    """Record a failure. The change has no actor, so an agent's plain `undo` never picks it."""
    require_allowed(actor, Action.CAPTURE)
    clean = Redactor().clean
    # Reports queued by the first release hold five lines of unmasked output.
    command = mask_personal_data(clean(failed.command, "command"))
    output = error_line(clean(failed.output, "output"))
    with record_job(actor.project, Action.CAPTURE) as journal:
        refuse_if_purged_since(actor.project, failed.key, at)
        agent = journal.agent = ensure_agent(actor, agent_name)
        if failure := failures_of(actor).filter(key=failed.key).first():
            failure.count += 1
            failure.last_failed_at = max(failure.last_failed_at, at)
            if failure.retired_at and failure.retired_at < at:
                failure.retired_at = None
            # A different timestamp or process ID in the output does not justify a revision.
            was = (failure.exit_code, _without_numbers(failure.output))
            if was != (failed.exit_code, _without_numbers(output)):
                failure.command, failure.exit_code, failure.output = (
                    command,
                    failed.exit_code,
                    output,
                )
        else:
            words = mask_personal_data(clean(" ".join(failed.words), "words"))
            failure = Failure(
                project=actor.project,
                key=failed.key,
                machine=failed.machine,
                words=failed.words if words == " ".join(failed.words) else words.split(),
                command=command,
                exit_code=failed.exit_code,
                output=output,
                last_failed_at=at,
            )
            _copy_known_fix(actor, failure)
            episode = Memory(
                project=actor.project, agent=agent, type=MemoryType.EPISODIC, source=FAILURE
            )
            failure.memory = store_with_source(journal, episode, _content(failure))
            actor.project.failures.filter(key=failed.key).delete()
            Failure.objects.filter(memory=failure.memory).delete()
        _save(journal, failure)


def _copy_known_fix(actor: Actor, failure: Failure) -> None:
    """Start with the fix that worked on another machine with the same error."""
    same = failures_of(actor).filter(words=failure.words, output=failure.output).exclude(fix="")
    if failure.machine and (known := same.order_by("-last_failed_at").first()):
        failure.fix, failure.fix_key = known.fix, known.fix_key


def record_fix(actor: Actor, key: str, command: str, fix_key: str) -> None:
    require_allowed(actor, Action.CAPTURE)
    with record_job(actor.project, Action.CAPTURE) as journal:
        if failure := failures_of(actor).filter(key=key).first():
            journal.agent = failure.memory.agent
            failure.fix = mask_personal_data(Redactor().clean(command, "command"))
            failure.fix_key = fix_key
            _save(journal, failure)


def mark_solved(actor: Actor, key: str, at: datetime) -> None:
    unsolved = actor.project.failures.filter(key=key, solved_at=None, last_failed_at__lte=at)
    unsolved.update(solved_at=at)


def retire(actor: Actor, key: str, at: datetime) -> None:
    """Retire a failure whose command succeeded at `at`, unless it has failed again since."""
    actor.require_write()
    with locked(actor.project):
        due = actor.project.failures.filter(key=key, retired_at=None, last_failed_at__lte=at)
        if due.exists():
            due.update(retired_at=at, sequence=advance_clock(actor.project))


def access_failure(actor: Actor, memory_id: str) -> Failure:
    public_id = ids.normalise_id(ids.MEMORY, memory_id)
    if failure := failures_of(actor).filter(memory__public_id=public_id).first():
        return failure
    raise NotFound(
        f"No failure {quoted(memory_id)}.",
        advice="`thyma failures` lists them.",
        code="memory_not_found",
    )
