import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass

from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import models
from django.db.models import Case, Q, When
from django.utils import timezone

from agents.models import Agent, WorkSession
from projects.models import Project, User
from thyma.shared.text import ids
from thyma.shared.text.user_ids import MAX_USER_ID_LENGTH

LIVE = Q(deleted_at=None)
DISPUTED = ~Q(disputes=[])
# What `memories.access` reads to decide whether a member may see a memory.
_PRIVACY_FIELDS = ["private", "author", "trash_reason"]


def new_memory_id() -> str:
    return ids.new_id(ids.MEMORY)


class MemoryType(models.TextChoices):
    EPISODIC = "episodic", "episode"
    SEMANTIC = "semantic", "fact"
    PROCEDURAL = "procedural", "rule"
    NOTE = "note", "note"


class TrashReason(models.TextChoices):
    # Also the value for memories that are not in the trash.
    CLEARED_OUT = ""
    DELETED = "deleted"
    WITH_ORIGINAL = "with_original"
    # Copies that were in the trash already when their original turned private.
    CLEARED_PRIVATE = "cleared_private"
    DELETED_PRIVATE = "deleted_private"


# A private memory with one of these reasons is a copy of somebody else's private memory.
WITHDRAWN = (TrashReason.WITH_ORIGINAL, TrashReason.CLEARED_PRIVATE, TrashReason.DELETED_PRIVATE)


@dataclass(frozen=True)
class Content:
    """The text of a memory. `body` holds a rule's `then`, and a note's Markdown."""

    body: str
    title: str = ""
    when: str = ""

    @property
    def hash(self) -> str:
        return hashlib.sha256(json.dumps([self.title, self.when, self.body]).encode()).hexdigest()

    def as_text(self, memory_type: str) -> str:
        """One text: a rule's two parts are joined, and a note's title is left out."""
        if memory_type == MemoryType.PROCEDURAL:
            return f"When: {self.when} → Then: {self.body}"
        return self.body


class Memory(models.Model):
    """Modify only through `memories.journal`, which maintains revisions and the search index."""

    public_id = models.CharField(max_length=32, unique=True, default=new_memory_id)
    project = models.ForeignKey(Project, models.CASCADE, related_name="memories", db_index=False)
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="memories", db_index=False)
    session = models.ForeignKey(WorkSession, models.SET_NULL, null=True, related_name="+")
    author = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+", db_index=False)
    # The `user_id` of the end user whose it is, or "" for the project's own. It never changes.
    end_user = models.CharField(max_length=MAX_USER_ID_LENGTH, default="", db_default="")
    type = models.CharField(max_length=16, choices=MemoryType)
    source = models.CharField(max_length=32)

    title = models.TextField(blank=True)
    when = models.TextField(blank=True)
    body = models.TextField()
    content_hash = models.CharField(max_length=64)
    tags = ArrayField(models.CharField(max_length=64), default=list)
    # Example tasks for which it will be needed. They are searched, and never served.
    cues = ArrayField(models.TextField(), default=list, db_default=[])
    # Globs of the files that it is about, relative to the repository's root.
    paths = ArrayField(models.TextField(), default=list, db_default=[])
    # From feedback: tasks that it is not served for, and who called it wrong, with their task.
    irrelevant_for = ArrayField(models.TextField(), default=list, db_default=[])
    disputes = ArrayField(models.TextField(), default=list, db_default=[])
    # Where it was written, and the code that it cites; see `thyma.shared.checkout.Checkout`.
    checkout = models.JSONField(null=True)
    # Where `thyma seed` found it; see `memories.models.seeded.Seed`.
    seed = models.JSONField(null=True)
    private = models.BooleanField(default=False)
    pinned = models.BooleanField(default=False)
    times_written = models.IntegerField(default=1)
    expires_at = models.DateTimeField(null=True)

    # Set on trashed memories, and on replaced ones, which also have a successor.
    deleted_at = models.DateTimeField(null=True)
    trash_reason = models.CharField(max_length=16, choices=TrashReason, default="", blank=True)
    # A trigger refuses a cycle of successors.
    successor = models.ForeignKey("self", models.SET_NULL, null=True, related_name="predecessors")
    # A bootstrapped copy follows its original until edited; see `memories.writes.copies`.
    original = models.ForeignKey("self", models.SET_NULL, null=True, related_name="copies")
    follows_original = models.BooleanField(default=False)

    version = models.IntegerField(default=1)
    created_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField(default=timezone.now)
    # When it was last written or repeated; pruning counts age from here.
    reinforced_at = models.DateTimeField(default=timezone.now)

    # Not a column: a search `Scope` loads the hashes of later texts that contradict this one.
    conflicting_hashes: Sequence[str] = ()

    class Meta:
        verbose_name_plural = "memories"
        constraints = [
            models.UniqueConstraint(
                *("agent", "type", "private", "content_hash"),
                # Private memories are unique per author, too.
                Case(
                    When(private=True, then="author"),
                    default=0,
                    output_field=models.BigIntegerField(),
                ),
                "end_user",
                condition=LIVE,
                name="a_repeat_adds_no_row",
            )
        ]
        indexes = [
            models.Index(fields=["project", "id"], name="memory_by_project"),
            models.Index(fields=["agent", "created_at", "id"], name="memory_by_agent"),
            # These two allow index-only scans for counts, lists and the activity chart.
            models.Index(
                fields=["project", "end_user", "agent", "type"],
                include=["expires_at", *_PRIVACY_FIELDS],
                condition=LIVE,
                name="memory_counted",
            ),
            models.Index(
                fields=["project", "end_user", "created_at", "id"],
                include=["agent", "type", "expires_at", *_PRIVACY_FIELDS],
                condition=LIVE,
                name="memory_listed",
            ),
            models.Index(
                fields=["agent", "deleted_at", "id"],
                include=["project", "end_user", *_PRIVACY_FIELDS],
                condition=~LIVE & Q(successor=None),
                name="memory_in_trash",
            ),
            models.Index(
                fields=["project"],
                condition=LIVE & Q(source="correction"),
                name="memory_correction",
            ),
            models.Index(
                fields=["project", "id"], condition=Q(source="seed"), name="memory_seeded"
            ),
            models.Index(fields=["project"], condition=Q(private=True), name="memory_private"),
            models.Index(
                fields=["project", "reinforced_at"],
                condition=LIVE & Q(checkout__has_key="branch"),
                name="memory_on_branch",
            ),
            GinIndex(fields=["tags"], condition=LIVE, name="memory_by_tag"),
            models.Index(
                fields=["project", "end_user"],
                condition=LIVE & Q(pinned=True),
                name="memory_pinned",
            ),
            models.Index(
                fields=["project", "end_user"], condition=~Q(end_user=""), name="memory_by_end_user"
            ),
            models.Index(
                fields=["expires_at"],
                condition=LIVE & Q(expires_at__isnull=False),
                name="memory_expiring",
            ),
            models.Index(fields=["project"], condition=LIVE & DISPUTED, name="memory_disputed"),
            models.Index(fields=["agent", "content_hash"], condition=~LIVE, name="memory_removed"),
            models.Index(
                fields=["project", "reinforced_at"],
                condition=LIVE & Q(type="episodic"),
                name="episode_by_age",
            ),
            models.Index(
                fields=["project", "deleted_at"],
                condition=~LIVE & Q(successor=None),
                name="trash_by_age",
            ),
        ]

    def __str__(self) -> str:
        return self.public_id

    @property
    def content(self) -> Content:
        return Content(title=self.title, when=self.when, body=self.body)

    def set_content(self, content: Content) -> None:
        self.title, self.when, self.body = content.title, content.when, content.body
        self.content_hash = content.hash

    @property
    def text(self) -> str:
        return self.content.as_text(self.type)

    @property
    def is_live(self) -> bool:
        return self.deleted_at is None

    @property
    def is_expired(self) -> bool:
        """It may still be live, since the job that trashes it runs a little later."""
        return self.expires_at is not None and self.expires_at <= timezone.now()
