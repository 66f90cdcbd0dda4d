"""Whether two tasks are much the same, judged by their words or by their meaning."""

from functools import lru_cache

from memories.search import embedder
from memories.search.embedder import Embedder, Vectors
from thyma.shared.text.limits import CUE_LENGTH
from thyma.shared.text.similar_tasks import names_more_of, share_most_words

# On NL2Bash this matches 92% of paraphrases; on the team sets, 1.6% of different tasks.
_MIN_SIMILARITY = 0.5


def is_like(task: str, other: str, *, memory_text: str) -> bool:
    """Whether what was said of a memory for `other` also holds for `task`."""
    # Feedback keeps only this much of a task.
    task = task[:CUE_LENGTH]
    if names_more_of(memory_text, task, other):
        return False
    if share_most_words(task, other):
        return True
    model = embedder.current()
    if not (model and model.can_read(task) and model.can_read(other)):
        return False
    return bool(model.similarity(_vector(model, task) @ _vector(model, other)) >= _MIN_SIMILARITY)


@lru_cache(maxsize=1024)
def _vector(model: Embedder, task: str) -> Vectors:
    return model.encode(task).vector
