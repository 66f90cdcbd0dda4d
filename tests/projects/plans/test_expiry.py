from datetime import timedelta

import pytest
from django.utils import timezone

from projects.errors import ProRequired
from projects.plans.entitlements import projects_on_pro, require_pro
from tests.support.clients import ok
from tests.thyma_web.api.routes import FACT


def in_days(days, minutes=0):
    return timezone.now() + timedelta(days=days, minutes=minutes)


def project_of(client):
    return ok(client.get(f"/projects/{client.project_id}"))


@pytest.mark.parametrize(
    ("expiry", "plan", "warning"),
    [
        ((14, 1), "pro", None),
        ((14, -1), "pro", "Pro expires on"),
        ((0, 1), "pro", "Pro expires on"),
        ((0, -1), "pro", "expired on"),
        ((-14, 1), "pro", "expired on"),
        ((-14, -1), "free", None),
    ],
)
def test_pro_warns_then_gives_grace_then_ends_with_no_job_running(team, api, expiry, plan, warning):
    kept = api.learn("ops", "Written while on Pro")
    team.downgrade()
    team.upgrade(expires_at=in_days(*expiry))

    shown = project_of(api)
    assert shown["plan"] == plan
    assert warning in shown["plan_warning"] if warning else shown["plan_warning"] is None
    assert project_of(team.member())["plan_warning"] is None
    assert api.post("memories", json=FACT).status_code == (200 if plan == "pro" else 402)
    assert (team.project in projects_on_pro()) == (plan == "pro")
    assert kept["id"] in api.context("ops", "written while on Pro")["memory_ids"]


def test_the_licence_that_lasts_longest_counts_and_a_revoked_one_has_no_grace(team, api):
    team.upgrade(expires_at=in_days(1))
    assert project_of(api)["plan_warning"] is None
    team.project.licences.filter(expires_at=None).update(revoked_at=timezone.now())
    assert "Pro expires on" in project_of(api)["plan_warning"]
    team.project.licences.update(revoked_at=in_days(0, 5))
    assert project_of(api)["plan"] == "free"


def test_a_downgrade_reaches_a_job_that_has_already_listed_the_project(team):
    listed = next(each for each in projects_on_pro() if each == team.project)
    require_pro(listed, "Pruning")
    team.downgrade()
    with pytest.raises(ProRequired):
        require_pro(listed, "Pruning")
