"""The memories that a new one may repeat or contradict."""

from itertools import islice

from memories.models import Memory, MemoryType
from memories.search import chunking, keywords, vectors
from memories.search.scope import Scope
from memories.similarity.claims import claim_of
from memories.similarity.comparison import (
    MIN_SIMILARITY,
    ClaimParser,
    Relation,
    compare,
    differ_only_in_threshold,
    same_action,
    same_situation,
)
from thyma.shared.text import terms

_MOST = 3
_COMPARED = 6
_NEAREST = 16
_MAX_TERMS = 24


def similar(memory: Memory, scope: Scope) -> list[tuple[Memory, Relation]]:
    """The likeliest first."""
    nearest = _by_meaning(memory, scope) or _by_keyword(memory, scope)
    close = [pk for pk, alike in nearest.items() if alike is None or alike >= MIN_SIMILARITY]
    others = scope.load(close, _COMPARED)
    likeliest = (others[pk] for pk in close if pk in others)
    relations = ((other, relation_of(other, memory, nearest[other.pk])) for other in likeliest)
    return list(islice(((other, relation) for other, relation in relations if relation), _MOST))


def relation_of(
    older: Memory, newer: Memory, likeness: float | None, read: ClaimParser = claim_of
) -> Relation | None:
    if older.type == newer.type == MemoryType.PROCEDURAL:
        if differ_only_in_threshold(older.when, newer.when, read):
            # With two things to do they are tiers. With one, the threshold has changed.
            return "conflict" if same_action(older.body, newer.body, read) else None
        if not same_situation(older.when, newer.when, read):
            return None
        if read(older.when).content == read(newer.when).content and older.body != newer.body:
            # Their one condition makes them look alike, whatever they say to do.
            return compare(older.body, newer.body, likeness, read)
    relation = compare(chunking.whole_text(older), chunking.whole_text(newer), likeness, read)
    # Two events can differ and both be true.
    events = older.type == newer.type == MemoryType.EPISODIC
    return None if events and relation == "conflict" else relation


def _by_meaning(memory: Memory, scope: Scope) -> dict[int, float | None]:
    if (opening := vectors.first_chunk_vector(memory.pk)) is None:
        return {}
    model, vector = opening
    if not model.reads(memory.body[: chunking.CHUNK_CHARACTERS]):
        return {}
    found = {*vectors.candidates(scope, model.label, vector, _NEAREST + 1)} - {memory.pk}
    chunks, stored = vectors.nearest_chunks(scope.project_id, model.label, vector, found)
    likeness = model.likeness(stored @ vector)
    nearest: dict[int, float | None] = {}
    for row in (-likeness).argsort():
        nearest.setdefault(chunks[row].memory_id, float(likeness[row]))
    return nearest


def _by_keyword(memory: Memory, scope: Scope) -> dict[int, float | None]:
    first_terms = list(dict.fromkeys(terms.terms(chunking.passages(memory)[0])))[:_MAX_TERMS]
    known = keywords.frequencies(memory.project_id, first_terms)
    found = keywords.candidates(scope, known, _NEAREST + 1)
    return dict.fromkeys(pk for pk in found if pk != memory.pk)
