import math

import pytest

from memories.search import embedder
from memories.upkeep.checking import check_store
from tests.support.clients import ok

NET_30 = "Acme Corp payment terms are Net-30"
NET_45 = "Acme Corp payment terms are Net-45"
BRIEF = "Backups are encrypted with age"
FULLER = "We encrypt the nightly backups using age"
UNRELATED = [
    "The choir rehearses in the chapel",
    "Invoices go out on the first of the month",
    "Glaciers carved these valleys",
    "The parser rejects a trailing comma",
    "Knead the dough until it is smooth",
    "Photos are resized by a worker",
    "Rotate the signing key every spring",
    "The lifts are serviced by Otis",
    "Visitors sign in at reception",
    "Tabs are four columns wide",
]


@pytest.fixture
def check(team):
    """Does the job's work for this project alone."""
    return lambda: check_store(team.project, embedder.current, math.inf)


def notice(api, agent="ops"):
    return api.context(agent, "water the plants")["notice"]


def plan(api, agent="ops"):
    return ok(api.post(f"agents/{agent}/compaction/plan"))


def apply(api, edited, agent="ops"):
    return api.post(f"agents/{agent}/compaction/apply", json=edited)


def configure(api, **settings):
    return ok(api.patch("upkeep", json=settings))
