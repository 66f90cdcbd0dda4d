import threading
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from tests.support.clients import ok
from thyma_web.models import JobRecord
from thyma_web.operations import jobs

JOB = "memories.tasks.fetch_missing_model"

pytestmark = pytest.mark.usefixtures("quiet_server")


def test_a_job_never_runs_twice_at_once():
    runs = []

    def second_worker():
        jobs.run(JOB, lambda: runs.append("second"), only_if_due=False)
        connection.close()

    def work():
        other = threading.Thread(target=second_worker)
        other.start()
        other.join()
        runs.append("first")

    jobs.run(JOB, work, only_if_due=False)
    jobs.run(JOB, lambda: runs.append("later"), only_if_due=False)
    assert runs == ["first", "later"]


def test_an_infrequent_job_waits_its_interval_only_after_a_run_that_did_all_its_work(api):
    runs = []

    def offer(outcome):
        jobs.run(JOB, lambda: runs.append(outcome) or outcome(), only_if_due=True)
        return len(runs)

    with pytest.raises(KeyError):
        offer(lambda: {}["words of a memory"])
    (warning,) = ok(api.get("/status"))["warnings"]
    assert warning.startswith(f"The job {JOB} failed with KeyError.")
    assert [offer(lambda: True), offer(lambda: None), offer(lambda: None)] == [2, 3, 3]
    assert ok(api.get("/status"))["warnings"] == []

    JobRecord.objects.update(due_at=timezone.now())
    assert offer(lambda: None) == 4


def test_status_tells_a_quiet_beat_from_a_quiet_worker(api, cli, monkeypatch):
    def warned():
        return " ".join(ok(api.get("/status"))["warnings"])

    monkeypatch.setattr(jobs, "WATCHING_SINCE", timezone.now())
    assert warned() == ""
    monkeypatch.setattr(jobs, "WATCHING_SINCE", timezone.now() - timedelta(hours=1))
    assert "beat is not queueing jobs, or Redis is down (no job yet)" in warned()
    jobs.record_queued(JOB)
    JobRecord.objects.update(received_at=timezone.now() - timedelta(minutes=5))
    assert "Warning    The Celery worker is not running jobs (last job 5m ago)" in cli("status")
    jobs.run(JOB, lambda: None, only_if_due=False)
    assert warned() == ""


def test_every_job_has_a_label_for_people():
    assert all(" " in job.label for job in jobs.all_jobs())
