"""Failures, procedures and their runs, and the guard's settings and counts."""

from datetime import timedelta

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import F, Q
from django.db.models.functions import Now
from django.utils import timezone

from agents.models import Agent, WorkSession
from memories.models.memory import Memory
from projects.models import Project, User
from thyma.shared.guard.importance import WARNING_DAYS, importance, severity_of
from thyma.shared.procedures import Step, digest_of, health_of, steps_from

# Values of `Memory.source`.
CORRECTION = "correction"
FAILURE = "failure"
PROCEDURE = "procedure"


class GuardSettings(models.Model):
    project = models.OneToOneField(Project, models.CASCADE, primary_key=True, related_name="guard")
    # Maps a rule, a group or "all" to "deny", "warn" or "off".
    modes = models.JSONField(default=dict)
    # A counter that tells machines to refresh their cache, for updates that create no Change.
    clock = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return f"guard of {self.project_id}"


class FailureQuerySet(models.QuerySet["Failure"]):
    def intact(self) -> "FailureQuerySet":
        """Exclude failures whose episode was deleted, edited or made private."""
        return self.filter(
            memory__deleted_at=None, memory__private=False, memory__content_hash=F("content_hash")
        )

    def on_machine(self, machine: str) -> "FailureQuerySet":
        return self.filter(machine__in=("", machine))

    def warning(self) -> "FailureQuerySet":
        recent = Q(last_failed_at__gt=Now() - timedelta(days=WARNING_DAYS))
        return self.intact().filter(recent, retired_at=None)


class Failure(models.Model):
    memory = models.OneToOneField(Memory, models.CASCADE, related_name="failure")
    project = models.ForeignKey(Project, models.CASCADE, related_name="failures", db_index=False)
    # Identifies the step that failed; see `thyma.guard.failures.steps`.
    key = models.CharField(max_length=64)
    # Set if the error is specific to one machine. Only that machine is warned.
    machine = models.CharField(max_length=64, blank=True, default="", db_default="")
    words = ArrayField(models.TextField())
    command = models.TextField()
    exit_code = models.BigIntegerField()
    output = models.TextField(blank=True)
    fix = models.TextField(blank=True)
    fix_key = models.CharField(max_length=64, blank=True)
    content_hash = models.CharField(max_length=64)
    count = models.IntegerField(default=1)
    last_failed_at = models.DateTimeField(default=timezone.now)
    retired_at = models.DateTimeField(null=True)
    # When a hook first saw it fixed, or saw its command succeed.
    solved_at = models.DateTimeField(null=True)
    # The value of `GuardSettings.clock` when it last changed.
    sequence = models.BigIntegerField()

    objects = FailureQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "key"], name="one_failure_a_step")
        ]
        indexes = [models.Index(fields=["project", "sequence"], name="failure_by_sequence")]

    def __str__(self) -> str:
        return self.key

    @property
    def importance(self) -> float:
        return importance(
            severity=severity_of(self.exit_code),
            repeats=self.count,
            age_seconds=(timezone.now() - self.last_failed_at).total_seconds(),
            has_fix=bool(self.fix),
        )

    @property
    def is_retired(self) -> bool:
        return bool(self.retired_at) or (timezone.now() - self.last_failed_at).days >= WARNING_DAYS


class Procedure(models.Model):
    memory = models.OneToOneField(Memory, models.CASCADE, related_name="procedure")
    project = models.ForeignKey(Project, models.CASCADE, related_name="procedures")
    name = models.CharField(max_length=64)
    author = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    # The steps for each content hash that its note has had, so that an undo restores them.
    versions = models.JSONField(default=dict)
    # Counted since it was last enabled or its steps changed.
    successes = models.IntegerField(default=0)
    run_count = models.IntegerField(default=0)
    disabled_at = models.DateTimeField(null=True)
    disabled_itself = models.BooleanField(default=False)

    def __str__(self) -> str:
        return self.name

    @property
    def steps(self) -> list[Step]:
        return steps_from(self.versions.get(self.memory.content_hash, []))

    @property
    def digest(self) -> str:
        return digest_of(self.steps)

    @property
    def confidence(self) -> float | None:
        return self.successes / self.run_count if self.run_count else None

    @property
    def health(self) -> str:
        return health_of(self.successes, self.run_count, is_disabled=bool(self.disabled_at))


class ProcedureRun(models.Model):
    procedure = models.ForeignKey(Procedure, models.CASCADE, related_name="runs")
    user = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    agent = models.ForeignKey(Agent, models.SET_NULL, null=True, related_name="+")
    machine = models.CharField(max_length=100, blank=True)
    succeeded = models.BooleanField()
    # The failed step's number (from 1), why it failed, and the error line of its output.
    failed_step = models.IntegerField(null=True)
    reason = models.TextField(blank=True)
    output = models.TextField(blank=True)
    seconds = models.FloatField()
    finished_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"run {self.pk}"


class WarningCount(models.Model):
    """How often one warning or denial was given. The commands are not kept."""

    project = models.ForeignKey(
        Project, models.CASCADE, related_name="warning_counts", db_index=False
    )
    kind = models.CharField(max_length=16)
    # A rule's ID, a memory's ID, or a vocabulary's preferred term.
    name = models.CharField(max_length=200)
    memory = models.ForeignKey(Memory, models.CASCADE, null=True, related_name="warning_counts")
    warned = models.IntegerField(default=0)
    denied = models.IntegerField(default=0)
    last_fired_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "kind", "name"], name="one_count_a_warning")
        ]

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


class WarningLog(models.Model):
    """One warning or denial that one agent was given."""

    warning = models.ForeignKey(WarningCount, models.CASCADE, related_name="log", db_index=False)
    agent = models.ForeignKey(Agent, models.SET_NULL, null=True, related_name="+", db_index=False)
    session = models.ForeignKey(WorkSession, models.SET_NULL, null=True, related_name="+")
    # The user's ID and the report's, by which a later report names it.
    report_key = models.CharField(max_length=200, db_index=True)
    denied = models.BooleanField()
    # See `thyma.guard.follow_up`.
    changed_command = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["warning", "created_at"], name="warning_by_time")]

    def __str__(self) -> str:
        return f"{self.warning} at {self.created_at}"
