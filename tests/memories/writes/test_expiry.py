from datetime import datetime, timedelta

import pytest
from django.utils import timezone

from memories.models import Memory
from memories.upkeep.pruning import trash_expired_memories
from tests.support.clients import ok, refusal

FREEZE = "Deploys are frozen for the audit"


def in_days(days):
    return (timezone.now() + timedelta(days=days)).isoformat()


def let_expire(team):
    expiring = Memory.objects.filter(project=team.project, expires_at__isnull=False)
    expiring.update(expires_at=timezone.now())


def test_an_expired_memory_is_no_longer_served_and_then_goes_to_the_trash(api, team):
    fact = api.learn("ops", FREEZE, pinned=True, expires_at=in_days(1))
    ok(api.post("agents/new/bootstrap", json={"source": "ops"}))
    assert api.context("new", "deploys")["has_context"]
    let_expire(team)
    assert api.context("new", "deploys")["has_context"] is False
    assert api.recall("ops", "deploys") == api.export("ops") == []
    assert api.open(fact)["status"] == "trashed"

    team.downgrade()
    trash_expired_memories()
    assert [ok(api.get(f"agents/{name}/trash"))["count"] for name in ("ops", "new")] == [1, 1]
    ok(api.post(f"memories/{fact['id']}/restore"))
    assert [(each["id"], each["expires_at"]) for each in api.export("ops")] == [(fact["id"], None)]


def test_a_repeat_lengthens_a_memorys_life_and_never_shortens_it(api, team):
    def written(days):
        reply = api.learn("ops", FREEZE, expires_at=days and in_days(days))
        left = reply["expires_at"] and datetime.fromisoformat(reply["expires_at"]) - timezone.now()
        return reply["outcome"], left and left.days + 1

    assert [written(days)[1] for days in (2, 9, 3)] == [2, 9, 9]
    let_expire(team)
    assert written(1) == ("restored", 1)
    assert [written(days)[1] for days in (None, 4)] == [None, None]


def test_an_edit_sets_and_removes_the_expiry_and_can_be_undone(api, cli):
    fact = cli.json("learn", "ops", FREEZE, "--expires", "30d")
    assert fact["expires_at"][:10] == in_days(30)[:10]
    assert cli.json("edit", fact["id"], "--pin")["expires_at"] == fact["expires_at"]
    assert cli.json("edit", fact["id"], "--never-expires")["expires_at"] is None
    api.undo()
    assert api.open(fact)["expires_at"] == fact["expires_at"]
    assert cli.json("edit", fact["id"], "--expires", "1w")["expires_at"][:10] == in_days(7)[:10]


@pytest.mark.parametrize(
    "moment", ["2020-01-01T00:00:00Z", "9999-12-31T23:59:59-10:00", "2099-01-01T00:00:00", "30d"]
)
def test_an_expiry_that_is_past_absurd_or_unclear_is_refused(api, moment):
    body = {"agent": "ops", "type": "semantic", "text": FREEZE, "expires_at": moment}
    response = api.post("memories", json=body)
    assert (refusal(response)[0], "expires_at" in response.text) == (422, True)
