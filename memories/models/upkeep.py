"""Upkeep's state between runs. These tables hold IDs, hashes and citations, never text."""

from django.db import models
from django.utils import timezone

from agents.models import Agent, WorkSession
from memories.models.journal import Change
from memories.models.memory import Memory
from projects.models import Project


class UpkeepPolicy(models.Model):
    """A project's thresholds, and the progress of its background jobs."""

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True, related_name="upkeep")
    most_facts = models.PositiveIntegerField(default=50)
    most_rules = models.PositiveIntegerField(default=50)
    most_episodes = models.PositiveIntegerField(default=500)
    # Null keeps episodes until somebody removes them.
    retention_days = models.PositiveIntegerField(null=True, blank=True, default=90)

    # Cursors into the journal. IDs follow commit order, since a project has one writer at a time.
    checked_change = models.BigIntegerField(default=0)
    compared_revision = models.BigIntegerField(default=0)
    checked_at = models.DateTimeField(null=True)
    last_seen_free_at = models.DateTimeField(null=True)

    class Meta:
        verbose_name_plural = "upkeep policies"

    def __str__(self) -> str:
        return f"upkeep of {self.project}"


class Problem(models.TextChoices):
    CONFLICT = "conflict"
    DUPLICATE = "duplicate"
    OUTDATED = "outdated"
    RECURRING = "recurring"
    # A user's correction captured by an earlier release's looser rules, so possibly a mistake.
    UNCONFIRMED = "unconfirmed"


class Finding(models.Model):
    """A problem with two memories, or one (`first` is `second`). Void once their text changes."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="findings")
    problem = models.CharField(max_length=16, choices=Problem)
    # `first` has the lower primary key.
    first = models.ForeignKey(Memory, models.CASCADE, related_name="+", db_index=False)
    second = models.ForeignKey(Memory, models.CASCADE, related_name="+")
    first_hash = models.CharField(max_length=64)
    second_hash = models.CharField(max_length=64)
    # Set when somebody chose to keep the memories as they are.
    kept_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["first", "second", "first_hash", "second_hash"], name="one_finding"
            )
        ]

    def __str__(self) -> str:
        return f"{self.problem} of {self.first_id} and {self.second_id}"


class NoticeKind(models.TextChoices):
    FACTS = "semantic"
    RULES = "procedural"
    EPISODES = "episodic"
    CONFLICTS = "conflicts"


class Notice(models.Model):
    """A compaction notice: one of an agent's counts, and whether it needs attention."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="notices", db_index=False)
    kind = models.CharField(max_length=16, choices=NoticeKind)
    count = models.IntegerField(default=0)
    is_due = models.BooleanField(default=False)
    # The store's size when the notice was last handled, or its smallest size since.
    settled_size = models.IntegerField(default=0)
    # Set from a `wipe-type` until the agent has written its memories again.
    cleared_by = models.ForeignKey(Change, models.SET_NULL, null=True, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "kind"], name="one_notice")]

    def __str__(self) -> str:
        return f"{self.kind} of {self.agent}"


class ChangeNotice(models.Model):
    """A pending notice that a served memory has changed."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    session = models.ForeignKey(WorkSession, models.CASCADE, null=True, related_name="+")
    # The agent's name key and the caller's session key, for a reader that has no work session.
    reader = models.CharField(max_length=200, blank=True)
    session_key = models.CharField(max_length=64, blank=True, db_default="")
    # Not a foreign key, because the notice of a purge outlives the memory.
    memory_id = models.CharField(max_length=32)
    served_hash = models.CharField(max_length=64)
    change = models.ForeignKey(Change, models.CASCADE, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"change notice for {self.memory_id}"


class StaleReport(models.Model):
    """What a machine found wrong with a memory's `checkout`. Void once that changes."""

    memory = models.OneToOneField(
        Memory, models.CASCADE, primary_key=True, related_name="stale_report"
    )
    checkout = models.JSONField()
    # The commit of a default branch at which `missing` and `moved` were found.
    commit = models.CharField(max_length=64, blank=True)
    missing = models.JSONField(default=list)
    moved = models.JSONField(default=dict)
    is_abandoned = models.BooleanField(default=False)

    def __str__(self) -> str:
        return f"stale report on {self.memory_id}"

    @property
    def is_empty(self) -> bool:
        return not (self.missing or self.moved or self.is_abandoned)
