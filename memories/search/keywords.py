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
# Indexed for every passage, so that its frequency is the number of passages.
_EVERY_PASSAGE = ""
# With this many postings in the sample, estimate the frequency instead of counting.
_ENOUGH_SAMPLED = 32
_POSTINGS_READ = 4000
# A floor on the corpus size, so that a word in two memories out of three is not rated common.
_MIN_CORPUS_SIZE = 100


@dataclass(frozen=True)
class Frequencies:
    """Document frequencies: how many of a project's passages contain each term."""

    of_term: dict[str, int]
    passages: int
    mean_length: float

    def idf(self, term: str) -> float:
        containing = self.of_term[term]
        others = max(self.passages, _MIN_CORPUS_SIZE, containing) - containing
        return math.log(1 + (others + 0.5) / (containing + 0.5))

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


def candidates(scope: Scope, corpus: Frequencies, count: int) -> list[int]:
    """The visible memories whose matching terms have the highest total IDF."""
    rarest_first = sorted(
        filter(corpus.of_term.get, corpus.of_term), key=corpus.of_term.__getitem__
    )
    if not rarest_first:
        return []
    keys = [index_key(scope.project_id, term) for term in rarest_first]
    params = [array(keys), [corpus.idf(term) for term in rarest_first]]
    found = scope.best_of_pool(_distances(_POSTINGS_READ), params, count)
    if len(found) < count and sum(corpus.of_term.values()) > POOL:
        return scope.best_of_all(_distances("ALL"), params, count)
    return found


def _distances(max_postings: int | str) -> str:
    # The tiny second term breaks ties in favour of the newest memory.
    return f"""
        SELECT memory_id, -sum(idf) - memory_id * 1e-12::float AS distance FROM (
            SELECT memory_id, passage, idf
            FROM unnest(%s::bigint[], %s::float[]) wanted (term, idf), LATERAL (
                SELECT memory_id, passage FROM memories_posting WHERE term = wanted.term
                ORDER BY memory_id DESC OFFSET 0
            ) postings
            LIMIT {max_postings}
        ) matches
        GROUP BY memory_id, passage
    """


def matches(
    project_id: int, corpus: Frequencies, memory_ids: Collection[int]
) -> dict[int, list[dict[str, float]]]:
    """BM25 term weights for each passage of each memory. One occurrence at mean length gives 1."""
    by_key = {index_key(project_id, term): term for term, count in corpus.of_term.items() if count}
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
    weights: dict[int, dict[int, dict[str, float]]] = defaultdict(lambda: defaultdict(dict))
    for memory_id, passage, key, occurrences, length in found:
        damping = K1 * (1 - B + B * length / corpus.mean_length)
        weights[memory_id][passage][by_key[key]] = occurrences * (K1 + 1) / (occurrences + damping)
    return {memory_id: list(passages.values()) for memory_id, passages in weights.items()}


def indexed_terms(project_id: int, wanted: Collection[str]) -> set[str]:
    """The subset of these terms that occurs in any memory of the project."""
    by_key = {index_key(project_id, term): term for term in wanted}
    sql = """
        SELECT term FROM unnest(%s::bigint[]) wanted (term)
        WHERE EXISTS (SELECT FROM memories_posting WHERE term = wanted.term OFFSET 0)
    """
    return {by_key[key] for (key,) in rows(sql, [array(list(by_key))])} if by_key else set()
