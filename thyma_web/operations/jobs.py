"""Runs periodic jobs one at a time, records their last run, and detects a stalled Celery."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.utils import timezone

from projects.db_timeouts import LONG_WORK_SECONDS, db_timeout
from projects.locks import lock_if_free
from thyma.shared.text.display import age, counted
from thyma_web.models import JobRecord
from thyma_web.operations.schedule import SCHEDULE

# Several times the shortest interval, and longer than any one run.
STALLED_AFTER = timedelta(seconds=90)
# Ignore inactivity from before this process started: the whole stack may have been stopped.
WATCHING_SINCE = timezone.now()
_UNITS = {"day": 86400, "hour": 3600, "minute": 60, "second": 1}


@dataclass(frozen=True)
class Job:
    label: str
    interval: timedelta
    record: JobRecord

    @property
    def every(self) -> str:
        seconds = int(self.interval.total_seconds())
        unit = next(unit for unit, length in _UNITS.items() if seconds % length == 0)
        return counted(seconds // _UNITS[unit], unit)


def _update_record(task: str, **values: object) -> None:
    JobRecord.objects.bulk_create(
        [JobRecord(task=task, **values)],
        update_conflicts=True,
        unique_fields=["task"],
        update_fields=list(values),
    )


def record_queued(task: str) -> None:
    _update_record(task, queued_at=timezone.now())


def run(task: str, work: Callable[[], object], *, only_if_due: bool) -> None:
    """Run a job unless it is already running. If `work` returns True, the job stays due."""
    with db_timeout(LONG_WORK_SECONDS), lock_if_free(f"job {task}") as has_lock:
        now = timezone.now()
        if not has_lock or (only_if_due and JobRecord.objects.filter(task=task, due_at__gt=now)):
            _update_record(task, received_at=now)
            return
        _update_record(task, received_at=now, started_at=now, due_at=now)
        try:
            unfinished = work() is True
        except Exception as error:
            _update_record(task, finished_at=timezone.now(), error=type(error).__name__)
            raise
        delay = timedelta(seconds=0 if unfinished else SCHEDULE[task].seconds)
        _update_record(task, finished_at=timezone.now(), due_at=now + delay, error="")


def all_jobs() -> list[Job]:
    records = JobRecord.objects.in_bulk()
    return [
        Job(label, timedelta(seconds=seconds), records.get(task, JobRecord(task=task)))
        for task, (seconds, label) in SCHEDULE.items()
    ]


def warnings() -> list[str]:
    """Warnings about failed jobs and a stalled beat or worker. Neither affects reads or writes."""
    records = list(JobRecord.objects.filter(task__in=SCHEDULE).order_by("task"))
    found = [
        f"The job {record.task} failed with {record.error}. The worker's log has the cause."
        for record in records
        if record.error
    ]
    waiting = "Notices, pruning and other background jobs are waiting."
    if last := _describe_stall([record.queued_at for record in records]):
        found.append(f"Celery beat is not queueing jobs, or Redis is down ({last}). {waiting}")
    elif last := _describe_stall([at for r in records for at in (r.received_at, r.finished_at)]):
        found.append(f"The Celery worker is not running jobs ({last}). {waiting}")
    return found


def _describe_stall(timestamps: list[datetime | None]) -> str:
    latest = max(filter(None, timestamps), default=None)
    if timezone.now() - max(latest or WATCHING_SINCE, WATCHING_SINCE) < STALLED_AFTER:
        return ""
    return f"last job {age(latest)}" if latest else "no job yet"
