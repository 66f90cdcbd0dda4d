"""The guard's settings, and counts of its warnings and denials. They work on every plan."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from django.db import transaction
from django.db.models import F, Q, QuerySet

from agents.access import acting_agent
from memories.access import live
from memories.models import GuardSettings, Memory, WarningCount, WarningLog
from memories.models.serving import Route
from memories.serving import log_serving
from projects.access import Actor
from projects.audit import record_event
from projects.errors import Invalid
from projects.locks import lock_until_commit
from projects.models import Project
from projects.validation import Redactor, quoted
from thyma.shared.guard.modes import LearnedSource, Mode
from thyma.shared.guard.rules import settable_names

# The agent that owns what a person adds without naming an agent.
TEAM_AGENT = "team"


@contextmanager
def locked(project: Project) -> Iterator[None]:
    """A transaction under the journal's write lock, so that the clock follows commit order."""
    with transaction.atomic():
        lock_until_commit(f"memories of {project.pk}")
        yield


def advance_clock(project: Project) -> int:
    settings, _ = GuardSettings.objects.get_or_create(project=project)
    settings.clock += 1
    settings.save(update_fields=["clock"])
    return settings.clock


def settings_of(project: Project) -> GuardSettings:
    return GuardSettings.objects.filter(project=project).first() or GuardSettings(project=project)


def set_mode(actor: Actor, rule: str, mode: Mode | None) -> None:
    """`rule` may be a group, or "all". None goes back to the default."""
    actor.require_person("change the guard's settings")
    if rule not in settable_names():
        raise Invalid(
            f"There is no rule {quoted(rule)}.", advice="`thyma guard --rules` lists them."
        )
    with locked(actor.project):
        modes = settings_of(actor.project).modes
        if modes.get(rule) != mode:
            modes = {name: each for name, each in (modes | {rule: mode}).items() if each}
            advance_clock(actor.project)
            GuardSettings.objects.filter(project=actor.project).update(modes=modes)
            record_event(actor, actor.project, "guard.set", rule, mode=mode or "default")


def count_warning(
    actor: Actor,
    kind: str,
    name: str,
    *,
    denied: bool,
    at: datetime,
    report_id: str,
    size: int | None = None,
) -> None:
    memory = None
    if name.startswith("thyma-mem-"):
        memory = Memory.objects.filter(project=actor.project, public_id=name).first()
        if memory is None:
            return
    elif kind == LearnedSource.FAILURES:
        # The machine did not have the failure's ID yet, so `name` is its key.
        if (failure := actor.project.failures.filter(key=name).first()) is None:
            return
        memory, name = failure.memory, failure.memory.public_id
    name = Redactor().clean_line(name, "name", 200)
    counts = actor.project.warning_counts
    count, _ = counts.get_or_create(
        kind=kind, name=name, defaults={"memory": memory, "last_fired_at": at}
    )
    if denied:
        count.denied += 1
    else:
        count.warned += 1
    count.last_fired_at = max(count.last_fired_at, at)
    count.save()
    session = None
    if agent := acting_agent(actor):
        given = [memory] if memory else []
        session = log_serving(
            actor, agent, agent.name, given, route=Route.WARNING, size=size, at=at
        )
    count.log.create(
        agent=agent,
        session=session,
        report_key=f"{actor.user.pk}:{report_id}",
        denied=denied,
        created_at=at,
    )


def record_changed_command(actor: Actor, report_id: str) -> None:
    given = WarningLog.objects.filter(warning__project=actor.project)
    given.filter(report_key=f"{actor.user.pk}:{report_id}").update(changed_command=True)


def warning_counts_of(actor: Actor) -> QuerySet[WarningCount]:
    """The most frequent first."""
    of_a_failure = Q(memory__failure__in=actor.project.failures.intact())
    readable = Q(memory=None) | Q(memory__in=live(actor)) | of_a_failure
    counts = actor.project.warning_counts.filter(readable).select_related("memory")
    return counts.order_by((F("warned") + F("denied")).desc(), "-last_fired_at")
