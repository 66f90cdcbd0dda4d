import pytest

from tests.support.clients import ok


@pytest.fixture
def api(team):
    """The owner, with the agents impl_api and lead, who is the coordinator."""
    for name in ("impl_api", "lead"):
        ok(team.owner.post("agents", json={"name": name}))
    ok(team.owner.patch("agents/lead", json={"coordinator": True}))
    return team.owner


@pytest.fixture
def impl(team, api):
    return team.narrowed(agent="impl_api")
