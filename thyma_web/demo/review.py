"""The demo's review queue."""

from memories.similarity.batch import find_pairs
from memories.upkeep.checking import COMPARED_TYPES
from memories.upkeep.compaction_notices import recount
from memories.upkeep.findings import add_findings
from memories.upkeep.stale import Report, apply_reports
from projects.access import Actor
from thyma_web.demo.history import COMMIT


def add_review_items(owner: Actor) -> None:
    # Do not wait for the background job: the demo is opened at once.
    compared = owner.project.memories.filter(deleted_at=None, type__in=COMPARED_TYPES)
    pairs = find_pairs(list(compared), compared, None)
    add_findings((pair.relation, pair.older, pair.newer) for pair in pairs)
    recount(owner.project)
    citing = owner.project.memories.get(checkout__isnull=False)
    moved = {"web/styles/tokens.css": "web/design/tokens.css"}
    apply_reports(owner, COMMIT, [Report(str(citing), missing=[], moved=moved)])
