"""BM25 over a table of postings. No counters are kept: frequencies are read from the index."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from django.db import connection

from memories.models import Memory
from memories.models.search import SAMPLE_EVERY
from memories.search import chunking
from memories.search.index_keys import index_key
from memories.search.scope import POOL, Scope
from projects.sql import array, rows
from thyma.shared.text import terms

K1, B = 0.9, 0.6
# Every passage holds this term, so that its frequency is the size of the store.
_EVERY_PASSAGE = ""
# With this many postings in the sample, the estimate is good enough.
_ENOUGH_SAMPLED = 32
_POSTINGS_READ = 4000
# A word in two memories of three is not common: the store is just small.
_SMALLEST_STORE = 100


@dataclass(frozen=True)
class Frequencies:
    """How many of a project's passages hold each of some terms."""

    of_term: dict[str, int]
    passages: int
    mean_length: float

    def rarity(self, term: str) -> float:
        holding = self.of_term[term]
        others = max(self.passages, _SMALLEST_STORE, holding) - holding
        return math.log(1 + (others + 0.5) / (holding + 0.5))

    def only(self, wanted: Collection[str]) -> "Frequencies":
        return replace(self, of_term={term: self.of_term[term] for term in wanted})


def add(memories: Sequence[Memory]) -> None:
    columns = "term, memory_id, passage, occurrences, passage_length"
    lines = []
    for memory in memories:
        for number, passage in enumerate(chunking.passages(memory)):
            counts = Counter(terms.terms(passage))
            length = counts.total()
            counts.update({_EVERY_PASSAGE, *terms.han_characters(passage)} - counts.keys())
            lines += [
                f"{index_key(memory.project_id, term)}\t{memory.pk}\t{number}\t{count}\t{length}\n"
                for term, count in counts.items()
            ]
    with (
        connection.cursor() as cursor,
        connection.wrap_database_errors,
        cursor.copy(f"COPY memories_posting ({columns}) FROM STDIN") as copy,
    ):
        copy.write("".join(lines))


def frequencies(project_id: int, wanted: Collection[str]) -> Frequencies:
    by_key = {index_key(project_id, term): term for term in (_EVERY_PASSAGE, *wanted)}
    found = rows(
        f"""
        SELECT wanted.term,
            CASE WHEN sample.size >= {_ENOUGH_SAMPLED} THEN sample.size * {SAMPLE_EVERY}
            ELSE (SELECT count(*) FROM memories_posting WHERE term = wanted.term) END,
            (SELECT avg(passage_length)::float FROM (
                SELECT passage_length FROM memories_posting WHERE term = %s
                ORDER BY memory_id DESC LIMIT 200
            ) newest)
        FROM unnest(%s::bigint[]) wanted (term), LATERAL (
            SELECT count(*) FROM memories_posting
            WHERE term = wanted.term AND memory_id %% {SAMPLE_EVERY} = 0
        ) sample (size)
        """,
        [index_key(project_id, _EVERY_PASSAGE), array(list(by_key))],
    )
    of_term = {by_key[key]: count for key, count, _ in found}
    return Frequencies(of_term, of_term.pop(_EVERY_PASSAGE), mean_length=found[0][2] or 1.0)


def candidates(scope: Scope, known: Frequencies, count: int) -> list[int]:
    """The visible memories that hold the most of the rare terms."""
    rarest_first = sorted(filter(known.of_term.get, known.of_term), key=known.of_term.__getitem__)
    if not rarest_first:
        return []
    keys = [index_key(scope.project_id, term) for term in rarest_first]
    params = [array(keys), [known.rarity(term) for term in rarest_first]]
    found = scope.best_of_pool(_distances(_POSTINGS_READ), params, count)
    if len(found) < count and sum(known.of_term.values()) > POOL:
        return scope.best_of_all(_distances("ALL"), params, count)
    return found


def _distances(most_postings: int | str) -> str:
    # The tiny second term puts the newest first, where many hold the same words.
    return f"""
        SELECT memory_id, -sum(rarity) - memory_id * 1e-12::float AS distance FROM (
            SELECT memory_id, passage, rarity
            FROM unnest(%s::bigint[], %s::float[]) wanted (term, rarity), LATERAL (
                SELECT memory_id, passage FROM memories_posting WHERE term = wanted.term
                ORDER BY memory_id DESC OFFSET 0
            ) postings
            LIMIT {most_postings}
        ) matches
        GROUP BY memory_id, passage
    """


def matches(
    project_id: int, known: Frequencies, memory_ids: Collection[int]
) -> dict[int, list[dict[str, float]]]:
    """For each memory's passages, how strongly each term occurs: 1 for once in a usual length."""
    by_key = {index_key(project_id, term): term for term, count in known.of_term.items() if count}
    found = rows(
        """
        SELECT memory_id, passage, wanted.term, occurrences, passage_length
        FROM unnest(%s::bigint[]) wanted (term), LATERAL (
            SELECT * FROM memories_posting
            WHERE term = wanted.term AND memory_id = ANY(%s::bigint[]) OFFSET 0
        ) postings
        """,
        [array(list(by_key)), array(list(memory_ids))],
    )
    strengths: dict[int, dict[int, dict[str, float]]] = defaultdict(lambda: defaultdict(dict))
    for memory_id, passage, key, occurrences, length in found:
        damping = K1 * (1 - B + B * length / known.mean_length)
        strengths[memory_id][passage][by_key[key]] = (
            occurrences * (K1 + 1) / (occurrences + damping)
        )
    return {memory_id: list(passages.values()) for memory_id, passages in strengths.items()}


def indexed_terms(project_id: int, wanted: Collection[str]) -> set[str]:
    """Those of these terms that any memory of the project holds."""
    by_key = {index_key(project_id, term): term for term in wanted}
    sql = """
        SELECT term FROM unnest(%s::bigint[]) wanted (term)
        WHERE EXISTS (SELECT FROM memories_posting WHERE term = wanted.term OFFSET 0)
    """
    return {by_key[key] for (key,) in rows(sql, [array(list(by_key))])} if by_key else set()
