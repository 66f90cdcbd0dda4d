from django.db import models

from memories.models.memory import Memory


class MovedEntry(models.Model):
    """The exact text that `tidy` replaced with a pointer. It is erased with its memory."""

    memory = models.ForeignKey(Memory, models.CASCADE, related_name="moved_from", db_index=False)
    # A hash of the note's text, so that one entry maps to one memory from any worktree.
    digest = models.CharField(max_length=64, db_index=True)
    # The tidied file's fingerprint (see `thyma.files.pointers`), and the pointer's line in it.
    fingerprint = models.CharField(max_length=64)
    line = models.IntegerField()
    original = models.TextField()
    path = models.TextField()
    # True until the text is put back, since a branch may hold a pointer that no report shows.
    is_pointed_at = models.BooleanField(default=True)
    moved_at = models.DateTimeField(auto_now=True)

    class Meta:
        verbose_name_plural = "moved entries"
        constraints = [
            models.UniqueConstraint(
                fields=["memory", "fingerprint", "line"], name="one_original_per_pointer"
            )
        ]

    def __str__(self) -> str:
        return f"{self.memory} from {self.path}"
