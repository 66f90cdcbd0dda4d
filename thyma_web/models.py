from django.db import models


class JobRecord(models.Model):
    """The latest run of one periodic job."""

    task = models.CharField(max_length=200, primary_key=True)
    # When beat last put it on the queue, and when a worker last took it off.
    queued_at = models.DateTimeField(null=True)
    received_at = models.DateTimeField(null=True)
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)
    # Advanced only by a run that finished all of its work.
    due_at = models.DateTimeField(null=True)
    # An exception's class. Its message could quote a memory.
    error = models.CharField(max_length=200, blank=True)

    def __str__(self) -> str:
        return self.task
