from django.db import models
from django.db.models import Q

from memories.models.memory import Memory
from projects.models import Project


class Origin(models.Model):
    """Identifies an imported memory, so that a repeated import skips it even after an edit."""

    memory = models.OneToOneField(Memory, models.CASCADE, primary_key=True, related_name="origin")
    project = models.ForeignKey(Project, models.CASCADE, related_name="+", db_index=False)
    # A hash of its agent, type, privacy and content when imported.
    key = models.CharField(max_length=64)
    # Its ID in the imported file. If that Thyma ID was already taken, it resolves through this.
    source_id = models.CharField(max_length=200, blank=True)

    class Meta:
        indexes = [
            models.Index(fields=["project", "key"], name="origin_by_key"),
            models.Index(
                fields=["project", "source_id"], condition=~Q(source_id=""), name="origin_by_id"
            ),
        ]

    def __str__(self) -> str:
        return f"origin of {self.memory_id}"
