"""BM25 over Postgres full-text search: our terms in a `tsvector`, found through GIN."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from django.db import connection

from memories.models import Memory
from memories.search import chunking
from memories.search.partitions import Partition, partition_of
from memories.search.scope import Scope, Subquery
from projects.sql import array, rows
from thyma.shared.text import terms

K1, B = 0.9, 0.6
# Indexed for every passage, so that its frequency is the number of passages.
_EVERY_PASSAGE = ""
# Candidates are looked up by the rarest terms: as many as occur in about this many passages.
MAX_PASSAGES_READ = 1000
# A floor on the corpus size, so that a word in two memories out of three is not rated common.
_MIN_CORPUS_SIZE = 100


@dataclass(frozen=True)
class Frequencies:
    """Document frequencies: how many of the searched passages contain each term."""

    of_term: dict[str, int]
    passages: int
    mean_length: float

    def idf(self, term: str) -> float:
        return self._idf_of(self.of_term[term])

    @property
    def highest_idf(self) -> float:
        return self._idf_of(0)

    def _idf_of(self, containing: int) -> float:
        others = max(self.passages, _MIN_CORPUS_SIZE, containing) - containing
        return math.log(1 + (others + 0.5) / (containing + 0.5))

    def only(self, wanted: Collection[str]) -> "Frequencies":
        return replace(self, of_term={term: self.of_term[term] for term in wanted})


def add(memories: Sequence[Memory]) -> None:
    lines = [
        f"{memory.pk}\t{number}\t{_columns(partition_of(memory), passage)}\n"
        for memory in memories
        for number, passage in enumerate(chunking.passages(memory))
    ]
    with (
        connection.cursor() as cursor,
        connection.wrap_database_errors,
        cursor.copy("COPY memories_passage (entry_id, number, terms, length) FROM STDIN") as copy,
    ):
        copy.write("".join(lines))


def _columns(partition: Partition, passage: str) -> str:
    """Not made by `to_tsvector`, which drops symbols and does not split paths."""
    found = terms.terms(passage)
    positions = defaultdict(list)
    for position, term in enumerate(found, 1):
        positions[term].append(str(position))
    for term in (_EVERY_PASSAGE, *terms.han_characters(passage)):
        positions.setdefault(term, ["1"])
    lexemes = (f"{partition.key(term)}:{','.join(at)}" for term, at in positions.items())
    return f"{' '.join(lexemes)}\t{len(found)}"


def _by_key(scope: Scope, wanted: Iterable[str]) -> dict[int, str]:
    return {partition.key(term): term for term in wanted for partition in scope.partitions}


def frequencies(scope: Scope, wanted: Collection[str]) -> Frequencies:
    by_key = _by_key(scope, [_EVERY_PASSAGE, *wanted])
    sql = "SELECT term, passages, length FROM memories_termcount WHERE term = ANY(%s::bigint[])"
    of_term, lengths = dict.fromkeys(by_key.values(), 0), Counter[str]()
    for key, passages, length in rows(sql, [array(by_key)]):
        of_term[by_key[key]] += passages
        lengths[by_key[key]] += length
    passages = of_term.pop(_EVERY_PASSAGE)
    return Frequencies(of_term, passages, lengths[_EVERY_PASSAGE] / max(passages, 1) or 1.0)


def candidates(scope: Scope, corpus: Frequencies, count: int) -> list[int]:
    """The visible memories whose matching terms have the highest total IDF."""
    present = sorted(filter(corpus.of_term.get, corpus.of_term), key=corpus.of_term.__getitem__)
    if not present:
        return []
    totals = [0, *accumulate(corpus.of_term[term] for term in present)]
    rare = [
        term
        for term, before, after in zip(present, totals, totals[1:], strict=False)
        if after <= MAX_PASSAGES_READ or before < 2 * count
    ]
    found = _containing_any(scope, rare, corpus.only(present), count)
    if len(found) < count and rare != present:
        return _containing_any(scope, present, corpus.only(present), count)
    return found


def _containing_any(scope: Scope, wanted: list[str], corpus: Frequencies, count: int) -> list[int]:
    """Passages that contain a wanted term are ranked by all of the corpus's terms."""
    by_key = _by_key(scope, corpus.of_term)
    ranked = """
        SELECT entry_id FROM memories_passage WHERE terms @@ %s::tsquery
        GROUP BY entry_id ORDER BY max((
            SELECT sum(idf) FROM unnest(%s::tsquery[], %s::float[]) query (term, idf)
            WHERE terms @@ term
        )) DESC, entry_id DESC
    """
    any_wanted = "|".join(map(str, _by_key(scope, wanted)))
    params = [any_wanted, array(by_key), array(map(corpus.idf, by_key.values()))]
    return scope.first_visible(Subquery(ranked, params), count)


def matches(
    scope: Scope, corpus: Frequencies, memory_ids: Collection[int]
) -> dict[int, list[dict[str, float]]]:
    """BM25 term weights for each passage of each memory. One occurrence at mean length gives 1."""
    by_key = _by_key(scope, filter(corpus.of_term.get, corpus.of_term))
    # Marking the query's lexemes and filtering by the mark spares unnesting all the others.
    found = rows(
        """
        SELECT entry_id, number, lexeme::bigint, cardinality(positions), length
        FROM memories_passage, unnest(ts_filter(setweight(terms, 'A', %s::text[]), '{a}'))
        WHERE entry_id = ANY(%s::bigint[])
        """,
        [array(by_key), array(memory_ids)],
    )
    weights: dict[int, dict[int, dict[str, float]]] = defaultdict(lambda: defaultdict(dict))
    for memory_id, passage, key, occurrences, length in found:
        damping = K1 * (1 - B + B * length / corpus.mean_length)
        weights[memory_id][passage][by_key[key]] = occurrences * (K1 + 1) / (occurrences + damping)
    return {memory_id: list(passages.values()) for memory_id, passages in weights.items()}


def indexed_terms(scope: Scope, wanted: Collection[str]) -> set[str]:
    """The subset of these terms that occurs in any memory of the scope's partitions."""
    counts = frequencies(scope, wanted).of_term if wanted else {}
    return set(filter(counts.get, counts))
