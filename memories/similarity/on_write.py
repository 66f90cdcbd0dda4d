"""The memories that a new one may repeat or contradict."""

from functools import cache
from itertools import islice

import numpy as np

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

_MAX_RESULTS = 3
_COMPARED = 6
_NEAREST = 16
_MAX_TERMS = 24


def similar(memory: Memory, scope: Scope) -> list[tuple[Memory, Relation]]:
    """The memory's likely duplicates and conflicts, most similar first."""
    nearest = _by_embedding(memory, scope) or dict.fromkeys(sharing_keywords(memory, scope))
    close = [pk for pk, score in nearest.items() if score is None or score >= MIN_SIMILARITY]
    others = scope.load(close, _COMPARED)
    likeliest = (others[pk] for pk in close if pk in others)
    parse = cache(claim_of)
    relations = ((each, relation_of(each, memory, nearest[each.pk], parse)) for each in likeliest)
    related = ((other, relation) for other, relation in relations if relation)
    return list(islice(related, _MAX_RESULTS))


def relation_of(
    older: Memory, newer: Memory, similarity: float | None, parse: ClaimParser = claim_of
) -> Relation | None:
    if older.type == newer.type == MemoryType.PROCEDURAL:
        if differ_only_in_threshold(older.when, newer.when, parse):
            # Different actions make them tiers. The same action means the threshold changed.
            return "conflict" if same_action(older.body, newer.body, parse) else None
        if not same_situation(older.when, newer.when, parse):
            return None
        if parse(older.when).content == parse(newer.when).content and older.body != newer.body:
            # The shared condition would make them look alike, so compare only the actions.
            return compare(older.body, newer.body, similarity, parse)
    relation = compare(chunking.whole_text(older), chunking.whole_text(newer), similarity, parse)
    # Two events can differ and both be true.
    events = older.type == newer.type == MemoryType.EPISODIC
    return None if events and relation == "conflict" else relation


def _by_embedding(memory: Memory, scope: Scope) -> dict[int, float | None]:
    if (first_chunk := vectors.first_chunk_vector(memory.pk)) is None:
        return {}
    model, vector = first_chunk
    if not model.can_read(memory.body[: chunking.CHUNK_CHARACTERS]):
        return {}
    found = {*vectors.candidates(scope, model.label, vector, _NEAREST + 1)} - {memory.pk}
    cosines = vectors.text_cosines(scope, model.label, vector, found)
    similarities = model.similarity(np.array(list(cosines.values()), np.float32))
    return dict(zip(cosines, similarities.tolist(), strict=True))


def sharing_keywords(memory: Memory, scope: Scope) -> list[int]:
    first_terms = list(dict.fromkeys(terms.terms(chunking.passages(memory)[0])))[:_MAX_TERMS]
    known = keywords.frequencies(scope, first_terms)
    found = keywords.candidates(scope, known, _NEAREST + 1)
    return [pk for pk in found if pk != memory.pk]
