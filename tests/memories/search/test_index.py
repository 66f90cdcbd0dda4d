"""The index in Postgres: term counts, partitions, cues, and HNSW against the exact answer."""

from collections import Counter

import numpy as np
import pytest
from django.db import connection, transaction

from memories import search
from memories.models import Chunk, IndexEntry, Memory, TermCount
from memories.search import Partition, Scope, embedder, embedding, hnsw, vectors
from memories.search.embedder import unit
from projects.sql import rows
from tests.memories.search.conftest import BACKGROUND
from tests.support.clients import ok

FACT = "Dogs are welcome if they stay on a leash"
LABEL, SIZE, WANTED = "made-up@1", 1200, 20


def found(projects, query):
    among = Memory.objects.filter(project__in=projects, deleted_at=None)
    hits = search.search(Scope([Partition(each.pk) for each in projects], among), query, limit=5)
    return [Memory.objects.get(pk=hit.memory_id).body for hit in hits if hit.relevant]


def test_term_counts_follow_every_kind_of_change(api):
    def assert_counts_are_right():
        passages, lengths = Counter(), Counter()
        for terms, length in rows(
            "SELECT tsvector_to_array(terms), length FROM memories_passage", []
        ):
            passages.update(map(int, terms))
            lengths.update(dict.fromkeys(map(int, terms), length))
        stored = {each.term: (each.passages, each.length) for each in TermCount.objects.all()}
        assert stored == {term: (count, lengths[term]) for term, count in passages.items()}

    memory = api.learn("ada", FACT)
    api.learn_all("ada", BACKGROUND)
    for change in (
        lambda: api.edit(memory, text="Cats stay at home, cats do"),
        lambda: api.edit(memory, tags=["pets"]),
        lambda: ok(api.post("agents/bob/bootstrap", json={"source": "ada"})),
        lambda: ok(api.post("agents/ada/wipe", json={})),
        api.undo,
        lambda: ok(api.post(f"memories/{memory['id']}/purge", json={})),
    ):
        change()
        assert_counts_are_right()


def test_one_search_covers_the_partitions_that_it_names(team, api, new_team):
    other = new_team()
    api.learn("ada", BACKGROUND[0])
    other.owner.learn("bob", FACT)
    both = [team.project, other.project]
    assert found(both, "are dogs allowed?") == [FACT]
    assert found(both, "staging snapshot") == [BACKGROUND[0]]
    assert found([team.project], "are dogs allowed?") == []


def test_a_moved_memory_takes_its_vectors_along(team, api, new_team):
    other = new_team().project
    memory = Memory.objects.get(public_id=api.learn("ada", FACT)["id"])
    memory.project = other
    with transaction.atomic():
        search.index([memory], later=True)
    scope = Scope([Partition(other.pk)], Memory.objects.filter(pk=memory.pk))
    assert search.search(scope, "may I bring my puppy?", limit=1)[0].meaning > 0
    assert found([team.project], "leash") == []


def test_cues_are_searched_by_word_and_meaning_until_they_are_removed(team, api, first):
    def nearest():
        model = embedder.current()
        scope = Scope([Partition(team.project.pk)], team.project.memories.all())
        (pk,) = vectors.candidates(scope, model.label, model.encode("my pet is ill").vector, 1)
        return Memory.objects.get(pk=pk).body

    memory = api.learn("ada", "Use port 6543")
    api.learn("ada", FACT)
    assert (first("pgbouncer"), nearest()) == (None, FACT)
    api.edit(memory, cues=["my cat is sick, call the vet", "pgbouncer for a sick pet"])
    assert (first("pgbouncer"), nearest()) == (memory["text"], memory["text"])
    api.edit(memory, cues=[])
    assert (first("pgbouncer"), nearest()) == (None, FACT)


def test_cues_neither_hide_a_duplicate_nor_make_one(api):
    cues = ["book a flight to Lisbon", "which airline do we use?"]
    first = api.learn("ada", "Acme pays its invoices within 30 days", cues=cues)
    again = api.learn("bob", "Acme pays invoices in 30 days", cues=["water the office plants"])
    assert [each["id"] for each in again["similar"]] == [first["id"]]
    assert api.learn("bob", FACT, cues=cues)["similar"] == []


@pytest.fixture
def large(team, api, settings, monkeypatch):
    """An indexed space of clustered vectors. Returns them by primary key."""
    settings.EMBEDDING_MODEL = "none"
    monkeypatch.setattr(hnsw, "MIN_VECTORS", SIZE)
    for start in range(0, SIZE, 600):
        api.learn_all("ada", [f"fact {start + n}" for n in range(600)])
    entries = list(IndexEntry.objects.filter(project_id=team.project.pk).order_by("pk"))
    chance = np.random.default_rng(1)
    points = unit(chance.normal(size=(12, 32)).repeat(100, 0) + chance.normal(size=(SIZE, 32)))
    for entry in entries:
        entry.model = LABEL
    embedding.insert(
        [
            (Chunk(number=0, vector=vectors.as_text(point)), entry)
            for point, entry in zip(points, entries, strict=True)
        ]
    )
    hnsw.update_indexes()
    return dict(zip([entry.pk for entry in entries], points, strict=True))


def test_the_index_agrees_with_the_exact_answer_under_filters(team, large):
    partition, keys = Partition(team.project.pk), list(large)
    space = partition.key(LABEL)
    assert space in hnsw.indexed_spaces()
    # Everything, a half, one in 20, one distant cluster, fewer than are wanted, and nothing.
    for visible in (keys, keys[::2], keys[::20], keys[-100:], keys[-3:], []):
        scope = Scope([partition], Memory.objects.filter(pk__in=visible))
        shared = 0
        for query in (large[pk] for pk in keys[:1000:100]):
            exact = sorted(visible, key=lambda pk: -large[pk] @ query)[:WANTED]
            nearest = vectors.candidates(scope, LABEL, query, WANTED)
            assert len(nearest) == len(exact)
            assert set(nearest) <= set(visible)
            shared += len({*nearest} & {*exact})
        assert shared >= 0.97 * 10 * len(exact)

    with transaction.atomic(), connection.cursor() as cursor:
        everything = Scope([partition], team.project.memories.all())
        assert hnsw.nearest(everything, space, vectors.as_text(query), query.size, WANTED)
        cursor.execute("SELECT pg_stat_get_xact_numscans(%s::regclass)", [f'"chunk_hnsw_{space}"'])
        assert cursor.fetchone()[0], "the planner must choose the index"


def test_visibility_is_checked_without_reading_the_rest_of_a_new_project(team, large):
    read = """
        SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables
        WHERE relname = 'memories_memory'
    """
    scope = Scope([Partition(team.project.pk)], team.project.memories.filter(deleted_at=None))
    wanted = list(large)[-WANTED:]
    with transaction.atomic():
        ((before,),) = rows(read, [])
        assert rows(*scope.visible_of(wanted, WANTED)) == [(pk,) for pk in wanted]
        assert rows(read, [])[0][0] - before < SIZE


def test_an_index_is_dropped_with_its_memories(team, api, large):
    ok(api.post("agents/ada/wipe", json={}))
    hnsw.update_indexes()
    assert Partition(team.project.pk).key(LABEL) not in hnsw.indexed_spaces()
