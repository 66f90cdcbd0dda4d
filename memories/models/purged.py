from django.db import models
from django.utils import timezone

from projects.models import Project


class PurgedDigest(models.Model):
    """A hash of purged content, used to refuse a write that was queued before the purge."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+", db_index=False)
    # Keyed with the server's secret, so that the database alone cannot confirm a guess.
    digest = models.CharField(max_length=64)
    purged_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["project", "digest"], name="purged_by_digest")]

    def __str__(self) -> str:
        return self.digest
