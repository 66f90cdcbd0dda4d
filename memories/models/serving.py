from django.db import models
from django.utils import timezone

from agents.models import Agent, WorkSession
from memories.models.memory import Memory


class Serving(models.Model):
    """A log entry: one memory was served to one agent. The task's text is not stored."""

    memory = models.ForeignKey(Memory, models.CASCADE, related_name="servings")
    version = models.IntegerField()
    # Null if the agent does not exist yet, since reading does not create one.
    agent = models.ForeignKey(Agent, models.SET_NULL, null=True, related_name="+", db_index=False)
    agent_name = models.CharField(max_length=64)
    session = models.ForeignKey(WorkSession, models.SET_NULL, null=True, related_name="servings")
    route = models.CharField(max_length=16)
    served_at = models.DateTimeField(default=timezone.now, db_index=True)

    def __str__(self) -> str:
        return f"{self.memory} to {self.agent_name}"
