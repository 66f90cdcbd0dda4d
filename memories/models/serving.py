"""The log of what agents were told. It holds no text of a task, a query or an error."""

from datetime import timedelta
from typing import Any

from django.db import models
from django.utils import timezone

from agents.models import Agent, WorkSession
from memories.models.memory import Memory
from projects.models import Project, User

LOG_RETENTION = timedelta(days=90)
# Checking a foreign key locks its row, and a read must not wait for a lock.
_UNCHECKED: dict[str, Any] = {"db_constraint": False, "related_name": "+"}


class Route(models.TextChoices):
    CONTEXT = "context", "Asked for context"
    START = "start", "At the start"
    HOOK = "hook", "At a prompt"
    FILE = "file", "At a file"
    ERROR = "error", "At an error"
    RECALL = "recall", "Searched"
    OPEN = "open", "Opened by its ID"
    WARNING = "warning", "Warned before a command"
    NOTICE = "notice", "Told of a correction"


class Reason(models.TextChoices):
    PINNED = "pinned", "Pinned, so it is in every briefing"
    WORDS = "words", "Shares words with the task"
    MEANING = "meaning", "Close in meaning to the task"
    FILE = "file", "Its paths match the file"
    ERROR = "error", "It is about the error in the output"


class ServedFrom(models.TextChoices):
    PROJECT = "project"
    END_USER = "end_user"
    # A person's own memories, or an included project's.
    OTHER_SCOPE = "other_scope"


class BriefingLog(models.Model):
    """One reply to one agent, which may have had no memory in it."""

    project = models.ForeignKey(Project, models.CASCADE, db_index=False, **_UNCHECKED)
    # Null if the agent does not exist yet, since reading does not create one.
    agent = models.ForeignKey(Agent, models.SET_NULL, null=True, db_index=False, **_UNCHECKED)
    agent_name = models.CharField(max_length=64)
    user = models.ForeignKey(User, models.SET_NULL, null=True, db_index=False, **_UNCHECKED)
    session = models.ForeignKey(WorkSession, models.SET_NULL, null=True, **_UNCHECKED)
    # The caller's session key, if it has no work session: it may only read, or has no agent yet.
    session_key = models.CharField(max_length=64, blank=True, db_default="")
    route = models.CharField(max_length=16, choices=Route)
    # The file that the agent had opened, if that is the route.
    file = models.TextField(blank=True)
    # The bytes of text that it added to the agent's context.
    size = models.IntegerField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["project", "created_at"], name="briefing_by_time")]

    def __str__(self) -> str:
        return f"{self.route} of {self.agent_name}"


class Serving(models.Model):
    """One memory that was served to one agent. It repeats its briefing, so reports need no join."""

    memory = models.ForeignKey(Memory, models.CASCADE, related_name="servings")
    version = models.IntegerField()
    # These two are null for what release 0.1 served. The project is the reader's.
    briefing = models.ForeignKey(BriefingLog, models.CASCADE, null=True, related_name="servings")
    project = models.ForeignKey(Project, models.CASCADE, null=True, db_index=False, **_UNCHECKED)
    agent = models.ForeignKey(Agent, models.SET_NULL, null=True, related_name="+", db_index=False)
    agent_name = models.CharField(max_length=64)
    session = models.ForeignKey(WorkSession, models.SET_NULL, null=True, related_name="servings")
    route = models.CharField(max_length=16)
    # Empty if the route says it all.
    reason = models.CharField(max_length=16, choices=Reason, blank=True, db_default="")
    source = models.CharField(max_length=16, choices=ServedFrom, db_default=ServedFrom.PROJECT)
    # Whether it is a lesson that another agent, or another person, had saved.
    from_other_agent = models.BooleanField(db_default=False)
    from_other_person = models.BooleanField(db_default=False)
    served_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        indexes = [
            models.Index(
                fields=["project", "served_at"],
                include=[
                    *("memory", "agent", "agent_name"),
                    *("source", "from_other_agent", "from_other_person"),
                ],
                name="serving_reported",
            )
        ]

    def __str__(self) -> str:
        return f"{self.memory} to {self.agent_name}"
