from celery import shared_task

from memories.search import backfill, hnsw
from memories.upkeep import checking, pruning


@shared_task
def embed_due_memories() -> None:
    backfill.embed_due()


@shared_task
def update_vector_indexes() -> None:
    hnsw.update_indexes()


@shared_task
def fetch_missing_model() -> None:
    backfill.fetch_missing_model()


@shared_task
def check_stores() -> None:
    checking.check_stores()


@shared_task
def prune_old_episodes() -> bool:
    return pruning.prune_old_episodes()


@shared_task
def trash_expired_memories() -> bool:
    return pruning.trash_expired_memories()


@shared_task
def empty_the_trash() -> bool:
    return pruning.empty_the_trash()
