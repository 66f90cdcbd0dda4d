"""The periodic jobs. The web process lists them from here, so that it needs no Celery app."""

from typing import NamedTuple


class ScheduledJob(NamedTuple):
    seconds: int
    label: str


SCHEDULE = {
    "inbox.tasks.follow_up_requests": ScheduledJob(
        60, "Remind agents of requests that nobody has picked up"
    ),
    "memories.tasks.embed_due_memories": ScheduledJob(10, "Fill in missing embeddings"),
    "memories.tasks.update_vector_indexes": ScheduledJob(
        60, "Index the embeddings of large projects"
    ),
    "memories.tasks.fetch_missing_model": ScheduledJob(
        120, "Download the embedding model if it is missing"
    ),
    "memories.tasks.check_stores": ScheduledJob(
        10, "Look for duplicates, conflicts and full stores"
    ),
    "memories.tasks.prune_old_episodes": ScheduledJob(30, "Move old episodes to the trash"),
    "memories.tasks.trash_expired_memories": ScheduledJob(30, "Move expired memories to the trash"),
    "memories.tasks.empty_the_trash": ScheduledJob(
        3600, "Erase what has been in the trash for 30 days"
    ),
    "thyma_web.tasks.delete_expired_rows": ScheduledJob(
        3600, "Delete old logs, retry keys and sign-ins"
    ),
    "projects.tasks.check_due_repositories": ScheduledJob(
        600, "Check that registered repositories are still public"
    ),
}
