"""The Celery app. All tasks are periodic and poll for due rows; requests never enqueue any."""

import os
from typing import Any

from celery import Celery, Task, signals
from django.db import close_old_connections

from thyma_web.operations.schedule import SCHEDULE

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "thyma_web.settings")

# Beat queues every job at least this often, and `JobRecord.due_at` says when a less frequent one is
# due. So a job that missed a run in an outage or a crash runs within this many seconds.
MAX_BEAT_INTERVAL = 60


class PeriodicJob(Task):  # type: ignore[type-arg]  # Generic only in its stubs.
    """The base of every task: see `thyma_web.operations.jobs`."""

    def __call__(self, *args: Any, **kwargs: Any) -> None:
        from thyma_web.operations import jobs  # Models load only after Celery has set Django up.

        jobs.run(self.name, self.run, only_if_due=kwargs.get("only_if_due", False))


@signals.setup_logging.connect
def _keep_djangos_logging(**_: Any) -> None:
    """Having a receiver stops Celery from replacing the log handler that redacts text."""


@signals.beat_init.connect
def _record_queued_tasks(**_: Any) -> None:
    from thyma_web.operations import jobs

    def on_published(sender: str, **_: Any) -> None:
        try:
            jobs.record_queued(sender)
        finally:
            close_old_connections()

    signals.after_task_publish.connect(on_published, weak=False)


# Without strict typing, beat may pass `only_if_due` to tasks that take no arguments.
app = Celery("thyma", task_cls=PeriodicJob, strict_typing=False)
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()

# A run that waited in the queue for a whole interval is dropped, since the next is already due.
app.conf.beat_schedule = {
    task: {
        "task": task,
        "schedule": min(seconds, MAX_BEAT_INTERVAL),
        "kwargs": {"only_if_due": seconds > MAX_BEAT_INTERVAL},
        "options": {"expires": min(seconds, MAX_BEAT_INTERVAL)},
    }
    for task, (seconds, _) in SCHEDULE.items()
}
