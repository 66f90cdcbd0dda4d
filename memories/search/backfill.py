"""Background jobs that download a missing model and compute missing embeddings."""

import logging
import time

from memories.models import Memory
from memories.search import embedding, model_files
from memories.search.embedder import Embedder, release_freed_memory
from memories.search.model_files import ModelUnavailable
from projects.models import Project

logger = logging.getLogger(__name__)

_BATCH = 16
# Stop after this long, so that other jobs can run.
_SECONDS_PER_RUN = 20
_SECONDS_BETWEEN_DOWNLOADS = 120


def fetch_missing_model() -> bool:
    """Return whether the model is still missing."""
    if name := model_files.configured_name():
        try:
            model_files.fetch(name)
        except ModelUnavailable as error:
            logger.warning("%s", error)
            return True
    return False


def keep_fetching_model() -> None:
    """For a thread of the web process, whose host may have no worker to download the model."""
    while fetch_missing_model():
        time.sleep(_SECONDS_BETWEEN_DOWNLOADS)


def embed_due() -> int:
    """Return how many memories were embedded."""
    files = model_files.find_configured()
    if files is None:
        return 0
    due = embedding.due(list(Project.with_personal.values_list("pk", flat=True)), files.label)
    if not due.exists():
        return 0
    # Not the cached instance, so that the worker frees the RAM when the run ends.
    model = Embedder(files)
    done, deadline = 0, time.monotonic() + _SECONDS_PER_RUN
    while time.monotonic() < deadline:
        batch = Memory.objects.filter(pk__in=list(due.values_list("pk", flat=True)[:_BATCH]))
        stored = embedding.store(embedding.compute(list(batch), model))
        if not stored:
            break
        done += stored
    del model
    release_freed_memory()
    return done
