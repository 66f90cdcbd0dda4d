"""Whether search is hybrid or keyword-only at the moment, and why."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from memories.search import embedder, embedding, model_files

_NO_MODEL_YET = "?"


@dataclass(frozen=True)
class SearchStatus:
    mode: Literal["hybrid", "keyword"]
    model: str
    # How many memories are waiting to be embedded.
    pending: int
    detail: str


def is_keyword_only() -> bool:
    files = model_files.find_configured()
    return files is None or bool(embedder.failure(files))


def status(project_ids: Collection[int]) -> SearchStatus:
    name = model_files.configured_name()
    if name is None:
        return SearchStatus("keyword", "none", 0, "THYMA_EMBEDDING_MODEL is none.")
    files = model_files.find(name)
    pending = embedding.pending(project_ids, files.label if files else _NO_MODEL_YET).count()
    if files is None:
        return SearchStatus("keyword", name, pending, _why_missing(name))
    if embedder.shared(files) is None:
        return SearchStatus("keyword", name, pending, embedder.failure(files))
    detail = f"Embedding {pending:,} more in the background." if pending else ""
    return SearchStatus("hybrid", name, pending, detail)


def _why_missing(name: str) -> str:
    if model_files.is_folder(name):
        return f"{name} does not hold {model_files.TOKENIZER} and {model_files.NETWORKS[-1]}."
    return "The model has not been downloaded yet. Thyma keeps trying, then fills in embeddings."
