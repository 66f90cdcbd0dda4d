from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db.models import F
from django.utils import timezone

from projects import pairing
from projects.models import Licence, Pairing
from tests.projects.machines import waiting_to_pair
from tests.support.clients import NEEDS_PRO, Cli, ok, refusal
from tests.support.storage import tables_containing
from tests.thyma_web.api.routes import ROUTES
from thyma.client.project_file import write_project_file


@pytest.fixture
def stranger(team):
    return team.client(None)


def start(stranger, machine="laptop"):
    return ok(stranger.post("/pairings", json={"machine": machine}))


def poll(stranger, started):
    return stranger.post("/pairings/token", json={"device_code": started["device_code"]})


def approve(client, started):
    return client.post(f"pairings/{started['user_code']}/approve")


def pair(team, client):
    started = start(team.client(None))
    ok(approve(client, started))
    return team.client(ok(poll(team.client(None), started))["access_token"])


def test_these_tests_cover_every_route_that_takes_no_token():
    open_routes = {name for name, route in ROUTES.items() if route.audience == "anyone"}
    assert open_routes == {"POST /pairings", "POST /pairings/token", "POST /invitations/sign-up"}


def test_a_machine_acts_as_its_approver_in_that_project_alone(team, api, stranger):
    team.user.is_superuser = True
    team.user.save()
    other = ok(api.post("/projects", json={"name": "other"}))
    machine = pair(team, api)

    token = ok(machine.get("/whoami"))
    assert (token["user"], token["personal"]) == (team.user.username, True)
    assert api.open(machine.learn("ops", "From the laptop"))["text"] == "From the laptop"
    assert refusal(machine.get(f"/projects/{other['id']}")) == (404, "project_not_found")
    assert refusal(machine.get("/admin/projects")) == (403, "admin_required")
    assert refusal(machine.post("/tokens", json={})) == (403, "forbidden")
    assert refusal(approve(team.narrowed(), start(stranger))) == (403, "forbidden")


def test_a_code_is_forgiving_to_type_and_works_once(team, api, stranger):
    started = start(stranger)
    assert started["verification_uri_complete"].endswith(f"/pair?code={started['user_code']}")
    assert tables_containing(started["device_code"]) == []
    ok(approve(api, {"user_code": started["user_code"].lower().replace("-", " ")}))
    assert refusal(approve(api, started)) == (404, "pairing_not_found")

    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda _: poll(stranger, started), range(4)))
    assert sorted(each.json().get("error", "") for each in replies) == ["", *["invalid_grant"] * 3]
    assert len(ok(api.get("machines"))["machines"]) == 1


def test_polling_too_fast_adds_five_seconds_and_a_code_expires(api, stranger):
    started = start(stranger)
    row = Pairing.objects.filter(user_code=started["user_code"])

    def poll_after(seconds):
        row.update(polled_at=timezone.now() - timedelta(seconds=seconds))
        return refusal(poll(stranger, started))

    interval = started["interval"]
    assert refusal(poll(stranger, started)) == (400, "authorization_pending")
    assert poll_after(interval) == (400, "authorization_pending")
    assert poll_after(0) == (400, "slow_down")
    assert poll_after(interval + 5) == (400, "authorization_pending")
    assert poll_after(interval + 2) == (400, "slow_down")

    row.update(expires_at=F("expires_at") - timedelta(seconds=started["expires_in"]))
    assert refusal(approve(api, started)) == (404, "pairing_not_found")
    assert poll_after(60) == (400, "expired_token")


def test_asking_for_codes_and_guessing_them_are_throttled(team, api, stranger, monkeypatch):
    monkeypatch.setattr(pairing, "MAX_ATTEMPTS", 2)
    started, _ = start(stranger), start(stranger)
    assert refusal(stranger.post("/pairings", json={"machine": "x"})) == (429, "throttled")
    for _ in range(2):
        assert refusal(approve(api, {"user_code": "AAAA-AAAA"})) == (404, "pairing_not_found")
    assert refusal(approve(api, started)) == (429, "throttled")
    ok(approve(team.member(), started))


def test_what_an_approver_loses_before_the_machine_collects_is_lost_to_it(team, api, stranger):
    demoted, revoked, downgraded = (start(stranger) for _ in range(3))
    ok(approve(team.member(), demoted))
    team.project.memberships.filter(role="member").update(role="viewer")
    assert refusal(poll(stranger, demoted)) == (400, "access_denied")

    member = team.member()
    ok(approve(member, revoked))
    ok(member.delete(f"/tokens/{ok(member.get('/whoami'))['id']}"))
    assert refusal(poll(stranger, revoked)) == (400, "access_denied")

    ok(approve(api, downgraded))
    team.downgrade()
    assert refusal(poll(stranger, downgraded)) == (402, "pro_required")
    assert ok(api.get("machines"))["machines"] == []


def test_a_server_with_nothing_on_pro_shows_no_code(team, tmp_path):
    unrevoked = list(Licence.objects.filter(revoked_at=None).values_list("pk", flat=True))
    licences, machine = Licence.objects.filter(pk__in=unrevoked), Cli(tmp_path)
    licences.update(revoked_at=timezone.now())
    try:
        refused = machine.fails("pair", team.url)
    finally:
        licences.update(revoked_at=None)
    assert NEEDS_PRO in refused
    assert not machine.home.exists()


def test_owners_see_every_machine_and_a_downgrade_keeps_them_reading(team, api):
    member = team.member()
    pair(team, api)
    machine = pair(team, member)
    fact = machine.learn("ops", "A fact")
    assert len(ok(api.get("machines"))["machines"]) == 2
    (own,) = ok(member.get("machines"))["machines"]
    assert ok(team.narrowed().get("machines"))["machines"] == []

    team.downgrade()
    assert machine.open(fact)["text"] == "A fact"
    tool = team.client(ok(machine.post("/tokens", json={"project": api.project_id}))["token"])
    ok(api.delete(f"/tokens/{own['id']}"))
    assert refusal(machine.get("plan")) == refusal(tool.get("plan")) == (401, "token_revoked")
    assert ok(member.get("machines"))["machines"] == []


def test_one_machine_pairs_with_two_projects_and_each_repository_finds_its_own(
    team, cli, new_team, tmp_path, monkeypatch
):
    monkeypatch.setattr(pairing, "POLL_SECONDS", 0)
    laptop, second = Cli(tmp_path / "laptop"), new_team()
    for each in (team, second):
        with waiting_to_pair(laptop, team.url, "--name", "laptop") as (code, finish):
            as_owner = {"THYMA_TOKEN": each.owner.token, "THYMA_PROJECT": each.project.name}
            assert "Approved laptop" in cli("machine", "approve", code, **as_owner)
            status, shown = finish()
        assert status == 0
        assert f"acts as {each.user.username} in {each.project.name}" in shown
    assert "thyma_" not in shown
    assert (laptop.home / "credentials.json").stat().st_mode & 0o777 == 0o600

    laptop("learn", "ops", "In the latest")
    # Whoever committed the file reaches the server by another address.
    write_project_file(laptop.folder, team.project.public_id, "https://elsewhere.invalid")
    laptop("learn", "ops", "In the first")
    assert [each.owner.texts("ops") for each in (team, second)] == [
        ["In the first"],
        ["In the latest"],
    ]
    assert "Unpaired laptop" in cli("machine", "revoke", "Laptop")
    assert "revoked" in laptop.fails("recall", "ops", "first")


def test_a_machine_with_two_pairings_follows_renames_and_a_deletion(
    team, api, new_team, tmp_path, monkeypatch
):
    monkeypatch.setattr(pairing, "POLL_SECONDS", 0)
    laptop, second, old = Cli(tmp_path / "laptop"), new_team(), team.project.name
    for each in (team, second):
        with waiting_to_pair(laptop, team.url) as (code, finish):
            ok(each.owner.post(f"pairings/{code}/approve"))
            finish()

    ok(api.patch(f"/projects/{old}", json={"name": "archive"}))
    laptop("learn", "ops", "By the new name", "--project", "Archive")
    laptop("learn", "ops", "By the old name", "--project", old)
    ok(second.owner.patch(f"/projects/{second.project.public_id}", json={"name": old}))
    laptop("learn", "ops", "In its successor", "--project", old)
    assert sorted(api.texts("ops")) == ["By the new name", "By the old name"]
    assert second.owner.texts("ops") == ["In its successor"]
    assert all(name in laptop("project", "list") for name in ("archive", old))

    ok(second.owner.post("delete", json={"confirm": old}))
    assert old not in laptop("project", "list")
    laptop("project", "use", "archive")
    assert "By the new name" in laptop("recall", "ops", "name")


def test_pairing_over_plain_http_is_refused_before_anything_is_sent(tmp_path):
    assert "is plain HTTP" in Cli(tmp_path).fails("pair", "http://thyma.invalid")
