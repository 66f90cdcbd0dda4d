"""A member's token for all their projects, as an owner of one of them sees and ends it."""

from importlib import import_module
from pathlib import Path

import pytest
from django.apps import apps

from projects import members, migrations, pairing
from projects.access import Caller, access_project
from projects.audit import record_event
from projects.first_run import set_up_local_access
from projects.models import AuditEvent, Role, User
from projects.tokens import create_token
from tests.support.clients import new_user, ok, refusal

GONE = (404, "project_not_found")


@pytest.fixture
def member(team):
    """In this project and in one of their own."""
    client = team.member()
    ok(client.post("/projects", json={"name": "their-own"}))
    return client


def identity(client):
    return ok(client.get("/whoami"))


def listed(client):
    return {token["id"] for token in ok(client.get("/tokens"))["tokens"]}


def made_by(team, client, **scope):
    return team.client(ok(client.post("/tokens", json=scope))["token"])


def invitation(team):
    return members.invite(access_project(Caller(user=team.user), team.project.name), Role.MEMBER)


def test_an_owner_sees_it_and_ends_it_in_their_own_project_alone(team, api, web, member, new_team):
    token_id = identity(member)["id"]
    wide, here = made_by(team, member), made_by(team, member, project=member.project_id)
    elsewhere = made_by(team, member, project="their-own")
    assert token_id in listed(api)
    assert token_id in web.text("settings/tokens")
    assert identity(elsewhere)["id"] not in listed(api)
    for other in (team.member(), team.narrowed(), new_team().owner):
        assert refusal(other.delete(f"/tokens/{token_id}"))[0] == 404

    assert len(ok(api.delete(f"/tokens/{token_id}"))["revoked"]) == 3
    assert refusal(member.get("agents")) == refusal(wide.get("agents")) == GONE
    assert refusal(here.get("agents")) == (401, "token_revoked")
    for client in (member, wide, elsewhere):
        assert [each["name"] for each in ok(client.get("/projects"))["projects"]] == ["their-own"]
    assert token_id not in listed(api)


def test_an_ended_token_has_no_way_back_in(team, web, member, visit):
    link = ok(member.post("/sign-in-links", json={}))["path"]
    browser = visit(None)
    browser.get(ok(member.post("/sign-in-links", json={}))["path"])
    assert browser.get("").status_code == 200
    started = pairing.start_pairing("laptop", "", "::1")
    ok(member.post(f"pairings/{started.pairing.user_code}/approve"))
    web.act(f"settings/tokens/{identity(member)['id']}/revoke")

    assert refusal(made_by(team, member).get("agents")) == GONE
    assert refusal(member.post("/tokens", json={"project": member.project_id})) == GONE
    for route in ("/sign-in-links", "/password-links"):
        assert refusal(member.post(route, json={})) == (403, "forbidden")
    assert visit(None).get(link).headers["Location"].startswith("/sign-in?")
    assert browser.get("").headers["Location"].startswith("/sign-in?")
    polled = team.client(None).post("/pairings/token", json={"device_code": started.device_code})
    assert refusal(polled) == (400, "access_denied")


def test_with_no_other_project_it_is_revoked_and_its_invitations_go(team, api):
    second_owner = team.member("owner")
    ok(second_owner.post("invitations", json={}))
    ok(api.delete(f"/tokens/{identity(second_owner)['id']}"))
    assert refusal(second_owner.get("/whoami")) == (401, "token_revoked")
    assert not team.project.invitations.exists()


def test_a_new_invitation_revives_no_token_but_its_machine_gets_a_new_one(team, web, member):
    web.act(f"settings/members/{identity(member)['user']}/remove")
    body = {"secret": invitation(team).secret, "machine": "laptop"}
    joined = team.client(ok(member.post("/invitations/accept", json=body))["token"])
    assert refusal(member.get("agents")) == GONE
    ok(joined.get("agents"))
    ok(joined.post("/sign-in-links", json={}))


def test_an_admin_whose_token_was_ended_gets_a_new_one_from_thyma_up(team, api):
    admin = team.member()
    User.objects.filter(username=identity(admin)["user"]).update(is_superuser=True)
    assert set_up_local_access("root", admin.token).secret == admin.token
    ok(api.delete(f"/tokens/{identity(admin)['id']}"))
    ok(admin.get("/admin/new-projects"))
    assert set_up_local_access("root", admin.token).secret != admin.token


def test_a_removed_members_rows_stay_in_the_audit_log(team, web, member):
    name = identity(member)["user"]
    made_by(team, member, name="CI")
    made_by(team, member, name="Unrelated", project="their-own")
    web.act(f"settings/members/{name}/remove")
    made_by(team, member, name="Afterwards")
    log = web.text("settings/audit")
    assert f"{name} created the token CI" in log
    assert "Unrelated" not in log
    assert "Afterwards" not in log


def test_the_upgrade_ends_the_tokens_of_members_who_were_removed_before_it(team, web):
    user = new_user()
    members.join(user, invitation(team).secret)
    issued = create_token(Caller(user=user), name="CI")
    # As the first release left it: one row with no project, and a token that nothing ended.
    AuditEvent.objects.filter(target=issued.token.public_id).update(project=None)
    user.memberships.all().delete()
    record_event(Caller(user=team.user), team.project, "member.remove", user.username)
    members.join(user, invitation(team).secret)
    later = team.client(create_token(Caller(user=user)).secret)
    ok(team.client(issued.secret).get("agents"))

    (path,) = Path(migrations.__path__[0]).glob("*_tokens_of_past_members.py")
    import_module(f"projects.migrations.{path.stem}").forwards(apps, None)
    assert refusal(team.client(issued.secret).get("agents")) == GONE
    ok(later.get("agents"))
    assert web.text("settings/audit").count(f"{user.username} created the token CI") == 1
