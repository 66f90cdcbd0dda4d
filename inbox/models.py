from datetime import datetime

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.utils import timezone

from agents.models import Agent
from projects.models import Project, User
from thyma.shared.text import ids


def new_thread_id() -> str:
    return ids.new_id(ids.THREAD)


def new_message_id() -> str:
    return ids.new_id(ids.MESSAGE)


def new_request_id() -> str:
    return ids.new_id(ids.REQUEST)


class RequestKind(models.TextChoices):
    TIDY = "tidy"
    COMPACT = "compact"


class RequestState(models.TextChoices):
    OPEN = "open"
    SEEN = "seen"
    DONE = "done"
    DECLINED = "declined"
    FAILED = "failed"
    CANCELLED = "cancelled"


class Intent(models.TextChoices):
    """What a message was taken to ask for."""

    MESSAGE = "message"
    TIDY = "tidy"
    COMPACT = "compact"
    FIND = "find"
    OPEN = "open"


class MessageKind(models.TextChoices):
    """Thyma sends all but the first, and stores no text for them."""

    MESSAGE = "message"
    ANSWER = "answer"
    REQUEST = "request"
    REMINDER = "reminder"
    OUTCOME = "outcome"


PENDING_STATES = (RequestState.OPEN, RequestState.SEEN)
PENDING = Q(state__in=PENDING_STATES)
WAITING = Q(read_at=None, handled=False)


class Mailbox(models.Model):
    """A person or an agent, as a sender and recipient in one project."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="mailboxes", db_index=False)
    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")
    agent = models.OneToOneField(Agent, models.CASCADE, null=True, related_name="mailbox")
    # Rises with every change that its holder would see, which is what streams watch.
    version = models.BigIntegerField(default=0)
    used_at = models.DateTimeField(null=True)

    class Meta:
        verbose_name_plural = "mailboxes"
        constraints = [
            models.UniqueConstraint(fields=["project", "user"], name="one_mailbox_per_member"),
            models.CheckConstraint(
                condition=Q(user=None) ^ Q(agent=None), name="mailbox_has_one_holder"
            ),
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def name(self) -> str:
        return str(self.agent or self.user)

    @property
    def address(self) -> str:
        """What to send to, even where an agent and a person share the name."""
        return self.name if self.agent_id else f"@{self.name}"

    @property
    def last_active_at(self) -> datetime | None:
        moments = [self.used_at]
        if self.agent:
            moments += [self.agent.last_read_at, self.agent.last_write_at]
        return max(filter(None, moments), default=None)


class Thread(models.Model):
    """Groups messages. Who may read is decided for each message."""

    public_id = models.CharField(max_length=32, unique=True, default=new_thread_id)
    project = models.ForeignKey(Project, models.CASCADE, related_name="threads")

    def __str__(self) -> str:
        return self.public_id


class Request(models.Model):
    """Work asked of an agent. It names a kind of work, never a path or a command."""

    public_id = models.CharField(max_length=32, unique=True, default=new_request_id)
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="requests")
    kind = models.CharField(max_length=16, choices=RequestKind)
    state = models.CharField(max_length=16, choices=RequestState, default=RequestState.OPEN)
    # Empty where only Thyma asked.
    askers = models.ManyToManyField(Mailbox, related_name="asked")
    # A summary of what was done, the reason for declining, or the error.
    outcome = models.TextField(blank=True)
    # See `inbox.schemas.TidiedFile`.
    files = models.JSONField(default=list)
    memory_ids = ArrayField(models.CharField(max_length=32), default=list)
    created_at = models.DateTimeField(default=timezone.now)
    seen_at = models.DateTimeField(null=True)
    reminded_at = models.DateTimeField(null=True)
    closed_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["agent", "kind"], condition=PENDING, name="asking_twice_makes_one_request"
            )
        ]

    def __str__(self) -> str:
        return self.public_id

    @property
    def is_pending(self) -> bool:
        return self.state in PENDING_STATES


class Message(models.Model):
    """Add one only through `inbox.delivery`, whose lock makes its key a cursor."""

    public_id = models.CharField(max_length=32, unique=True, default=new_message_id)
    thread = models.ForeignKey(Thread, models.CASCADE, related_name="messages")
    # None is Thyma itself.
    sender = models.ForeignKey(Mailbox, models.CASCADE, null=True, related_name="sent")
    # Whose sign-in or token sent it.
    author = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    recipient = models.ForeignKey(Mailbox, models.CASCADE, related_name="received", db_index=False)
    kind = models.CharField(max_length=16, choices=MessageKind, default=MessageKind.MESSAGE)
    intent = models.CharField(max_length=16, choices=Intent, default=Intent.MESSAGE)
    text = models.TextField(blank=True)
    request = models.ForeignKey(Request, models.CASCADE, null=True, related_name="messages")
    # An answer holds IDs, so that a purge leaves no copy and each reader sees what they may.
    memory_ids = ArrayField(models.CharField(max_length=32), default=list)
    # It needs nothing of its recipient any more, so it does not count as unread.
    handled = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)
    delivered_at = models.DateTimeField(null=True)
    read_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["recipient", "id"], name="message_by_recipient"),
            models.Index(fields=["recipient", "id"], condition=WAITING, name="message_waiting"),
        ]

    def __str__(self) -> str:
        return self.public_id

    @property
    def status(self) -> str:
        if self.read_at:
            return "read"
        if self.handled:
            return "handled"
        return "delivered" if self.delivered_at else "sent"
