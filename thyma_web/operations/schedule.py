"""How often each periodic job runs."""

JOB_INTERVALS_IN_SECONDS: dict[str, int] = {
    "inbox.tasks.follow_up_requests": 60,
    "memories.tasks.embed_due_memories": 10,
    "memories.tasks.fetch_missing_model": 120,
    "memories.tasks.check_stores": 10,
    "memories.tasks.prune_old_episodes": 30,
    "memories.tasks.empty_the_trash": 3600,
    "thyma_web.tasks.delete_expired_rows": 3600,
    "projects.tasks.check_due_repositories": 600,
}
