import hashlib
from datetime import datetime, timedelta

from django.db import models
from django.db.models import Q
from django.utils import timezone

from projects.models import Project, User
from thyma.shared.text import ids

SESSION_IDLE_LIMIT = timedelta(hours=12)
HANDOFF_PARTS = ("done", "left", "next")


def new_session_id() -> str:
    return ids.new_id(ids.SESSION)


class Agent(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="agents", db_index=False)
    name = models.CharField(max_length=64)
    # The case-folded name, used for lookups and uniqueness.
    key = models.CharField(max_length=200)
    tool = models.CharField(max_length=32, blank=True)
    is_coordinator = models.BooleanField(default=False)
    added_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    archived_at = models.DateTimeField(null=True)
    last_read_at = models.DateTimeField(null=True)
    last_write_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "key"], name="one_agent_per_name"),
            models.UniqueConstraint(
                fields=["project"], condition=Q(is_coordinator=True), name="one_coordinator"
            ),
        ]

    def __str__(self) -> str:
        return self.name


class WorkSession(models.Model):
    public_id = models.CharField(max_length=32, unique=True, default=new_session_id)
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="sessions")
    # The coding tool's own session ID, which lets one agent's sessions overlap.
    key = models.CharField(max_length=200, blank=True)
    title = models.CharField(max_length=200, blank=True)
    # Notes for the agent that continues the work, keyed by HANDOFF_PARTS.
    handoff = models.JSONField(default=dict, db_default={})
    closed_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    started_at = models.DateTimeField(default=timezone.now)
    last_active_at = models.DateTimeField(default=timezone.now)
    closed_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["agent", "key"], condition=Q(closed_at=None), name="one_open_session"
            )
        ]

    def __str__(self) -> str:
        return self.public_id

    @property
    def handoff_parts(self) -> list[tuple[str, str]]:
        """In reading order, which Postgres does not keep for JSON."""
        return [(part, self.handoff[part]) for part in HANDOFF_PARTS if part in self.handoff]

    @property
    def ended_at(self) -> datetime | None:
        """Computed on read, so that an idle session ends without a background job."""
        if self.closed_at is None and timezone.now() - self.last_active_at > SESSION_IDLE_LIMIT:
            return self.last_active_at
        return self.closed_at


class MemoryFile(models.Model):
    """A memory file on somebody's machine, as it was last reported."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="files", db_index=False)
    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    agents = models.ManyToManyField(Agent, related_name="files")
    # A digest of the machine and the path, which together may be too long for an index.
    key = models.CharField(max_length=64)
    machine = models.TextField()
    worktree = models.TextField(blank=True)
    path = models.TextField()
    tracked = models.BooleanField(default=False)
    # A user's personal file. Only that user and the owners see its report.
    private = models.BooleanField(default=False)
    # See `agents.files.Sizes` and `agents.files.Unloaded`.
    sizes = models.JSONField()
    unloaded = models.JSONField(default=list)
    unloaded_count = models.IntegerField(default=0)
    # The fraction used of its tightest size limit, if it has one.
    fullness = models.FloatField(null=True)
    reported_at = models.DateTimeField(default=timezone.now)
    tidied_at = models.DateTimeField(null=True)
    sizes_before_tidy = models.JSONField(null=True)
    # How much less of it is loaded, by all its tidies together.
    bytes_saved = models.IntegerField(default=0, db_default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "user", "key"], name="one_report_per_file")
        ]

    def __str__(self) -> str:
        return f"{self.path} on {self.machine}"

    @staticmethod
    def key_of(machine: str, path: str) -> str:
        return hashlib.sha256(f"{machine}\0{path}".encode()).hexdigest()

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


class FilePointer(models.Model):
    file = models.ForeignKey(MemoryFile, models.CASCADE, related_name="pointers")
    # Not a foreign key, because a dangling pointer names a memory that does not exist.
    memory_id = models.CharField(max_length=32)
    line = models.IntegerField()

    def __str__(self) -> str:
        return self.memory_id
