import shlex
from datetime import timedelta

import pytest
from django.utils import timezone

from projects.access import Caller, access_project
from projects.plans.requests import request_pro
from projects.writes import create_project
from tests.support.clients import NEEDS_PRO, ok, refusal
from tests.support.terminal import on_a_terminal
from tests.thyma_web.api.routes import FACT, ROUTES


def day(offset):
    return (timezone.now() + timedelta(days=offset)).date().isoformat()


def set_plan(admin, plan, **more):
    return admin.put(f"/admin/projects/{admin.project_id}/plan", json={"plan": plan, **more})


@pytest.mark.parametrize("name", [name for name in ROUTES if ROUTES[name].audience == "admins"])
def test_only_an_admins_own_token_administers(team, api, admin, name):
    method, template = name.split()
    path = template.format(project=team.project.public_id)
    own = ok(admin.post("/projects", json={"name": "own"}))["id"]
    narrowed = [ok(admin.post("/tokens", json=s)) for s in ({"project": own}, {"read_only": True})]
    team.downgrade()
    ok(api.post("plan/request", json={}))

    def send(client):
        return client.request(method, path, json=ROUTES[name].body)

    assert refusal(send(team.client(None))) == (401, "missing_token")
    for client in (api, *(team.client(each["token"]) for each in narrowed)):
        assert refusal(send(client)) == (403, "admin_required")
    assert ok(api.get("plan"))["plan"] == "free"
    ok(send(admin))


def test_a_change_of_plan_is_audited_applies_at_once_and_keeps_everything(team, api, admin):
    api.learn("ops", "Kept through it all")
    before = api.export("ops")
    assert ok(set_plan(admin, "free"))["memories"] == 1
    assert refusal(api.post("memories", json=FACT)) == (402, "pro_required")
    assert api.export("ops") == before
    assert refusal(admin.get("agents/ops/export")) == (404, "project_not_found")

    ok(set_plan(admin, "pro"))
    ok(api.post("memories", json=FACT))
    shortened = ok(set_plan(admin, "pro", until=day(0)))
    assert (shortened["expires_at"][:10], shortened["in_grace"]) == (day(0), False)
    assert ok(api.get("plan"))["plan"] == "pro"

    events = team.project.audit_events.filter(user__is_superuser=True).order_by("id")
    assert [event.action for event in events] == ["plan.revoke"] + ["plan.grant"] * 2
    assert events.last().details == {"until": day(0)}


def test_a_bad_date_changes_nothing(api, admin):
    for until in ("soon", "2030-02-30", "9999-12-31", "0001-01-01", day(-1), 0, ""):
        assert refusal(set_plan(admin, "pro", until=until)) == (422, "invalid")
    assert refusal(set_plan(admin, "free", until=day(3))) == (422, "invalid")
    assert ok(api.get("plan"))["expires_at"] is None


def test_a_name_that_two_teams_use_is_not_guessed_at(team, admin, new_team):
    twin = create_project(Caller(user=new_team().user), team.project.name)
    refused = admin.put(f"/admin/projects/{twin.name}/plan", json={"plan": "pro"})
    assert refusal(refused) == (409, "ambiguous_project")
    assert twin.public_id in refused.text


def test_admins_set_the_plan_of_new_projects(api, admin):
    def plans(name):
        return [ok(each.post("/projects", json={"name": name}))["plan"] for each in (admin, api)]

    assert plans("first") == ["pro", "free"]
    ok(admin.patch("/admin/new-projects", json={"others": "pro"}))
    assert plans("second") == ["pro", "pro"]
    ok(admin.patch("/admin/new-projects", json={"admins": "free"}))
    assert plans("third") == ["free", "pro"]


def test_an_owner_asks_and_an_admin_decides_from_the_command_line(team, api, admin, cli):
    def administer(*words, **options):
        return cli.run("admin", "plan", *words, THYMA_TOKEN=admin.token, **options)

    name = team.project.name
    assert f"{name} is on Free" in administer(name, "free").stdout
    refused = cli.fails("learn", "ops", "A fact")
    assert f"{NEEDS_PRO}. An owner can" in refused
    assert "`thyma plan request`" in refused
    assert refusal(team.member().post("plan/request", json={})) == (403, "forbidden")

    assert "waits for an admin" in cli("plan", "request", "For the\nbilling team")
    assert ok(team.member().get("plan"))["request"] is None
    assert "Message: For the billing team" in administer().stdout
    administer(name, "decline", "--reason", "Ask in March")
    assert "declined the request for Pro. Ask in March" in cli("plan")
    assert "no open request" in administer(name, "approve", exit_code=1).stderr

    ok(api.post("plan/request", json={}))
    assert "has passed" in administer(name, "approve", "--until", day(-1), exit_code=1).stderr
    assert f"is on Pro (until {day(5)})" in administer(name, "approve", "--until", day(5)).stdout
    assert ok(api.get("plan"))["request"] is None
    assert f"Pro expires on {day(5)}" in cli("status")
    administer(name, "free", "--until", day(5), exit_code=2)


def test_a_person_is_shown_the_repository_before_it_is_approved(team, api, admin, cli):
    team.downgrade()
    owner = access_project(Caller(user=team.user), team.project.public_id)
    approve, swapped = ("admin", "plan", team.project.name, "approve"), "https://git.example/b"
    request_pro(owner)
    listed = cli(*approve[:3], THYMA_TOKEN=admin.token).splitlines()[-1]
    request_pro(owner, repository=swapped)

    as_listed = shlex.split(listed.removesuffix("(or decline)"))[1:]
    assert "Nothing was approved" in cli.fails(*as_listed, THYMA_TOKEN=admin.token)
    assert swapped in on_a_terminal(cli, *approve, typed="\n", THYMA_TOKEN=admin.token)
    assert ok(api.get("plan"))["plan"] == "free"
    assert "is on Pro" in on_a_terminal(cli, *approve, typed="y\n", THYMA_TOKEN=admin.token)

    request_pro(owner, repository="https://git.example/c")
    assert "https://git.example/c" in cli(*approve, THYMA_TOKEN=admin.token)
