import pytest

from projects.access import Caller
from projects.models import LicenceSource
from projects.writes import create_project
from tests.support.clients import Api


@pytest.fixture
def second(team):
    """The owner's own token, in a second project of theirs named "conventions"."""
    project = create_project(Caller(user=team.user), "conventions")
    project.licences.create(source=LicenceSource.ADMIN)
    with Api(team.url, team.owner.token, project.public_id) as client:
        client.project = project
        yield client
