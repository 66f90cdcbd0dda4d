"""The demo's review queue."""

from memories.similarity.batch import find_pairs
from memories.upkeep.checking import COMPARED_TYPES
from memories.upkeep.compaction_notices import recount
from memories.upkeep.findings import add_findings
from projects.access import Actor


def add_review_items(owner: Actor) -> None:
    # Do not wait for the background job: the demo is opened at once. It has no embeddings yet.
    compared = owner.project.memories.filter(deleted_at=None, type__in=COMPARED_TYPES)
    pairs = find_pairs(list(compared), compared, None)
    add_findings((pair.relation, pair.older, pair.newer) for pair in pairs)
    recount(owner.project)
