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
    NOTICE = "notice", "Told of a correction"


class Reason(models.TextChoices):
    PINNED = "pinned", "Pinned, so it is in every briefing"
    WORDS = "words", "Shares words with the task"
    MEANING = "meaning", "Close in meaning to the task"
    FILE = "file", "Its paths match the file"
    ERROR = "error", "It is about the error in the output"


class BriefingLog(models.Model):
    """One reply to one agent, which may have had no memory in it."""

    project = models.ForeignKey(Project, models.CASCADE, db_index=False, **_UNCHECKED)
    # Null if the agent does not exist yet, since reading does not create one.
    agent = models.ForeignKey(Agent, models.SET_NULL, null=True, db_index=False, **_UNCHECKED)
    agent_name = models.CharField(max_length=64)
    user = models.ForeignKey(User, models.SET_NULL, null=True, db_index=False, **_UNCHECKED)
    session = models.ForeignKey(WorkSession, models.SET_NULL, null=True, **_UNCHECKED)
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
    """One memory that was served to one agent, as the memory's own project may know it."""

    memory = models.ForeignKey(Memory, models.CASCADE, related_name="servings")
    version = models.IntegerField()
    # Null for what release 0.1 served.
    briefing = models.ForeignKey(BriefingLog, models.CASCADE, null=True, related_name="servings")
    # Empty if the route says it all.
    reason = models.CharField(max_length=16, choices=Reason, blank=True, db_default="")
    agent = models.ForeignKey(Agent, models.SET_NULL, null=True, related_name="+", db_index=False)
    agent_name = models.CharField(max_length=64)
    session = models.ForeignKey(WorkSession, models.SET_NULL, null=True, related_name="servings")
    route = models.CharField(max_length=16)
    served_at = models.DateTimeField(default=timezone.now, db_index=True)

    def __str__(self) -> str:
        return f"{self.memory} to {self.agent_name}"
