from django.db import models

from memories.models.memory import Memory


class FormerId(models.Model):
    """An ID that a memory had in another project, before it was moved."""

    memory = models.ForeignKey(Memory, models.CASCADE, related_name="former_ids")
    public_id = models.CharField(max_length=32)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["public_id", "memory"], name="one_former_id")
        ]

    def __str__(self) -> str:
        return self.public_id
