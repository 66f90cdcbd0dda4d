from django.db import models
from django.utils import timezone

from agents.models import Agent, WorkSession
from memories.models.memory import Memory
from projects.models import Project, Token, User
from thyma.shared.text import ids


def new_change_id() -> str:
    return ids.new_id(ids.CHANGE)


class Action(models.TextChoices):
    WRITE = "write"
    EDIT = "edit"
    PIN = "pin"
    UNPIN = "unpin"
    TAG = "tag"
    REPLACE = "replace"
    COMPACT = "compact"
    BOOTSTRAP = "bootstrap"
    TIDY = "tidy"
    SEED = "seed"
    IMPORT = "import"
    MOVE = "move"
    MERGE = "merge"
    DELETE = "delete"
    FORGET = "forget"
    PRUNE = "prune"
    EXPIRE = "expire"
    WIPE = "wipe"
    WIPE_TYPE = "wipe-type"
    RESTORE = "restore"
    PURGE = "purge"
    UNDO = "undo"
    CORRECT = "correct"
    # A person chose one of two corrections.
    SETTLE = "settle"
    CAPTURE = "capture"
    RECORD = "record"
    REPAIR = "repair"
    VERIFY = "verify"
    KEEP = "keep"
    HELPED = "helped"
    IRRELEVANT = "irrelevant"
    WRONG = "wrong"
    CONFIRM = "confirm"


class Change(models.Model):
    """One action on any number of memories. The unit of `undo`."""

    public_id = models.CharField(max_length=32, unique=True, default=new_change_id)
    project = models.ForeignKey(Project, models.CASCADE, related_name="changes", db_index=False)
    # No choices, so that a new action needs no migration.
    action = models.CharField(max_length=32)
    user = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+", db_index=False)
    token = models.ForeignKey(Token, models.SET_NULL, null=True, related_name="+")
    agent = models.ForeignKey(Agent, models.SET_NULL, null=True, related_name="changes")
    session = models.ForeignKey(WorkSession, models.SET_NULL, null=True, related_name="changes")
    # Distinguishes the tools and sessions that share a token; see `journal.client_hash`.
    client = models.CharField(max_length=64, blank=True)
    memory_count = models.IntegerField(default=0)
    undone_by = models.ForeignKey("self", models.SET_NULL, null=True, related_name="undid")
    # An import commits in parts, so that others can write meanwhile. Later parts point to the
    # first.
    part_of = models.ForeignKey("self", models.CASCADE, null=True, related_name="parts")
    # An action that spans projects has a change in each. They share this, and are undone together.
    group = models.UUIDField(null=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [
            models.Index(fields=["project", "-id"], name="change_newest_first"),
            models.Index(
                fields=["project", "created_at"],
                condition=models.Q(action__in=["helped", "irrelevant", "wrong"]),
                name="change_feedback",
            ),
            models.Index(
                fields=["group"], condition=models.Q(group__isnull=False), name="change_by_group"
            ),
        ]

    def __str__(self) -> str:
        return self.public_id

    @property
    def whole(self) -> "Change":
        return self.part_of or self

    @property
    def all_revisions(self) -> "models.QuerySet[Revision]":
        """Its own revisions and those of its parts."""
        itself = Change.objects.filter(pk=self.pk).values("pk")
        return Revision.objects.filter(change__in=itself.union(self.parts.values("pk"), all=True))


class Revision(models.Model):
    """The state of a memory after one change."""

    memory = models.ForeignKey(Memory, models.CASCADE, related_name="revisions")
    change = models.ForeignKey(Change, models.CASCADE, related_name="revisions")
    event = models.CharField(max_length=16)
    version = models.IntegerField()
    # Everything but the content; see `memories.journal.State`.
    state = models.JSONField()
    # Set only if this revision changed the content.
    content = models.JSONField(null=True)

    def __str__(self) -> str:
        return f"{self.memory} v{self.version}"
