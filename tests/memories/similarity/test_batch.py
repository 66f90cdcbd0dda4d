"""A large store is compared through the index, and a small one whole."""

import pytest

from memories.search import embedder
from memories.similarity import batch
from tests.memories.search.conftest import BACKGROUND
from tests.support.clients import ok


@pytest.mark.parametrize("by_meaning", [True, False])
def test_the_index_finds_the_pairs_that_a_full_comparison_does(team, api, monkeypatch, by_meaning):
    api.learn_all("ada", [*BACKGROUND, "Acme pays its invoices within 30 days"])
    # More copies than a search returns. They must not hide their original.
    for number in range(7):
        ok(api.post(f"agents/copy-{number}/bootstrap", json={"source": "ada"}))
    api.learn("bob", "Acme pays its invoices within 45 days")
    api.learn("copy-0", "Refunds above $900 need the finance team's approval")
    api.learn("eve", "Acme pays its invoices within 60 days", private=True)
    memories = team.project.memories.all()

    def pairs():
        found = batch.find_pairs(
            list(memories), memories, embedder.current() if by_meaning else None
        )
        return {(pair.relation, pair.older.pk, pair.newer.pk) for pair in found}

    whole = pairs()
    assert len(whole) == 3
    monkeypatch.setattr(batch, "ROWS_PER_SEARCH", 0)
    assert pairs() == whole
