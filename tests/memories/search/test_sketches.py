"""A process's copy of the sketches finds what Postgres would, whatever happened meanwhile."""

import numpy as np
import pytest
from django.db import connection, transaction

from memories.models import Memory, Sketch
from memories.search import sketches
from tests.support.clients import ok

ADD = "INSERT INTO memories_sketch (entry_id, chunk, space, bits) VALUES (%s, 9, %s, %s::varbit)"
ZEROS = np.zeros(2, np.uint8)


@pytest.fixture
def space(team):
    return team.project.pk


@pytest.fixture
def entries(team, api, settings):
    settings.EMBEDDING_MODEL = "none"
    api.learn_all("ada", [f"fact {n}" for n in range(40)])
    return list(team.project.memories.order_by("pk").values_list("pk", flat=True))


def add(entry, space, bits):
    with connection.cursor() as cursor:
        cursor.execute(ADD, [entry, space, bits])


def test_the_order_is_that_of_postgres(entries, space):
    signs = np.random.default_rng(1).integers(256, size=(len(entries) + 1, 13), dtype=np.uint8)
    wanted, *stored = ["x" + row.tobytes().hex() for row in signs]
    for entry, bits in zip(entries, stored, strict=True):
        add(entry, space, bits)
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT entry_id FROM memories_sketch WHERE space = %s"
            " ORDER BY bits <~> %s::varbit, entry_id DESC LIMIT 15",
            [space, wanted],
        )
        assert sketches.nearest(space, signs[0], 15) == ([pk for (pk,) in cursor], len(entries))


def test_a_sketch_that_commits_after_a_later_one_is_found(entries, space, services):
    early, late = entries[:2]
    with connection.Database.connect(services.database_url) as slow_writer:
        slow_writer.execute(ADD, [early, space, "x0000"])
        add(late, space, "x0001")
        assert sketches.nearest(space, ZEROS, 5) == ([late], 1)
    for _ in range(2):
        assert sketches.nearest(space, ZEROS, 5) == ([early, late], 2)


def test_sketches_restored_from_another_cluster_are_found_once(entries, space):
    add(entries[0], space, "x0000")
    Sketch.objects.filter(space=space).update(written_by=2**50)
    for _ in range(2):
        assert sketches.nearest(space, ZEROS, 5) == (entries[:1], 1)


def test_a_deletion_that_is_rolled_back_hides_nothing(entries, space):
    add(entries[0], space, "x0000")
    with transaction.atomic():
        Sketch.objects.filter(space=space).delete()
        assert sketches.nearest(space, ZEROS, 5) == ([], 0)
        transaction.set_rollback(True)
    assert sketches.nearest(space, ZEROS, 5) == (entries[:1], 1)


def test_deleted_memories_neither_hide_a_live_one_nor_stay_in_the_copy(api, first, monkeypatch):
    monkeypatch.setattr("memories.search.vectors.POOL", 3)
    kept = api.learn("ada", "Dogs are welcome if they stay on a leash")
    api.learn_all("bob", [f"May I bring my puppy on day {n}?" for n in range(6)])
    assert "puppy" in first("may I bring my puppy?")
    ok(api.post("agents/bob/wipe", json={}))
    assert first("may I bring my puppy?") == kept["text"]
    space = Sketch.objects.get(entry=Memory.objects.get(public_id=kept["id"]).pk).space
    assert sketches.nearest(space, np.zeros(48, np.uint8), 5)[1] == 1
