"""The jobs as they really run: from Redis, in a worker of their own."""

from datetime import timedelta

from django.db import connection
from django.db.models import F

from memories.journal import BATCH_SIZE
from memories.models import Memory, Revision
from tests.memories.upkeep.conftest import NET_30, NET_45, notice
from tests.support.clients import wait_for
from thyma_web.models import JobRecord

PRUNE = "memories.tasks.prune_old_episodes"
CHECK = "memories.tasks.check_stores"


def test_a_worker_killed_mid_job_loses_nothing_and_the_next_catches_up(
    team, api, services, settings, start_worker, send_job
):
    settings.EMBEDDING_MODEL = "none"
    api.learn_all("ops", [f"Event {n}" for n in range(BATCH_SIZE)], "episodic")
    last = api.learn_all("ops", ["The last but one", "The last"], "episodic")["ids"][-1]
    episodes = Memory.objects.filter(project=team.project, type="episodic")
    episodes.update(reinforced_at=F("reinforced_at") - timedelta(days=100))
    api.learn_all("ops", [NET_30, NET_45])

    with connection.Database.connect(services.database_url) as blocker:
        # The second batch stops at this row, after it has changed the memories.
        blocker.execute(
            "SELECT FROM memories_indexentry WHERE memory_id = %s FOR UPDATE",
            [episodes.get(public_id=last).pk],
        )
        worker = start_worker(THYMA_EMBEDDING_MODEL="none")
        send_job(PRUNE)
        wait_for(lambda: blocker.execute("SELECT 1 FROM pg_locks WHERE NOT granted").fetchone())
        assert api.context("ops", NET_45)["has_context"]
        worker.kill()
        worker.wait()
    assert episodes.filter(deleted_at=None).count() == 2

    start_worker(THYMA_EMBEDDING_MODEL="none")

    def runs(job):
        records = JobRecord.objects.filter(task=job)
        records.delete()
        send_job(job, kwargs={"only_if_due": False})
        return wait_for(records.first)

    wait_for(lambda: runs(PRUNE) and api.texts("ops") == [NET_30, NET_45])
    wait_for(lambda: runs(CHECK) and "1 unresolved conflict" in notice(api))
    deletions = Revision.objects.filter(memory__in=episodes, event="deleted")
    assert deletions.count() == episodes.count() == BATCH_SIZE + 2
