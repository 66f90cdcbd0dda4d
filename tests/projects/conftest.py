import pytest
from django.test import override_settings

from projects.access import Caller
from projects.models import Licence
from projects.plans.forges.addresses import parse_forges
from projects.tokens import create_token
from tests.projects.plans.forge import StandInForge
from tests.support.clients import new_user


@pytest.fixture
def admin(team):
    """The token of someone who runs the server, and is no member of the team's project."""
    return team.client(create_token(Caller(user=new_user(is_superuser=True))).secret)


@pytest.fixture(params=["github", "gitlab"])
def forge(request, team):
    """The only forge on the list. It holds acme/shop, which names the team's project, on Free."""
    team.downgrade()
    with StandInForge(request.param) as stand_in:
        stand_in.file = f'version = 1\nid = "{team.project.public_id}"\n'.encode()
        with override_settings(FORGES=parse_forges(stand_in.setting)):
            yield stand_in
    Licence.objects.update(check_due_at=None)
