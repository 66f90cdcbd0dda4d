from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.utils import timezone

from projects.models import AccountLink, Invitation, User
from tests.support.clients import new_user, ok, refusal
from tests.support.storage import tables_containing
from tests.support.visitor import parsed, sign_in_path, words

PASSWORD = "seven brisk otters"
NEW = {"password": "nine calm herons", "repeated": "nine calm herons"}


def is_signed_in(visitor):
    return visitor.get("/password").status_code == 200


def shown_once(response):
    return parsed(response).select_one(".shown-once .command code").text


def with_password(user):
    user.set_password(PASSWORD)
    user.save()
    return user


def test_the_dashboard_command_prints_a_link_that_works_once(team, cli, visit):
    link = cli("dashboard", "--print").strip()
    assert not tables_containing(link.split("/sign-in/")[1].split("?")[0])
    visitors = [visit(None) for _ in range(4)]
    assert visitors[0].head(link).status_code == 405
    with ThreadPoolExecutor() as pool:
        landed = list(pool.map(lambda each: each.get(link, follow_redirects=True), visitors))
    assert sorted(each.url.path for each in landed) == [visitors[0].home] + ["/sign-in"] * 3
    assert sum("has been used or has expired" in each.text for each in landed) == 3


def test_the_dashboard_command_opens_the_browser(cli, tmp_path):
    browser = tmp_path / "browser"
    browser.write_text(f'#!/bin/sh\necho "$1" > {tmp_path}/opened\n')
    browser.chmod(0o755)
    assert cli("dashboard", BROWSER=str(browser)) == (tmp_path / "opened").read_text()


def test_a_link_ends_with_its_time_or_its_token(team, api, visit):
    late = sign_in_path(team.user)
    AccountLink.objects.filter(user=team.user).update(expires_at=timezone.now())
    issued = ok(api.post("/tokens", json={}))
    orphan = ok(team.client(issued["token"]).post("/sign-in-links", json={}))["path"]
    ok(api.delete(f"/tokens/{issued['id']}"))
    visitor = visit(None)
    for path in (late, orphan):
        visitor.get(path)
        assert not is_signed_in(visitor)
    visitor.get(ok(api.post("/sign-in-links", json={}))["path"])
    assert is_signed_in(visitor)
    ok(api.delete(f"/tokens/{ok(api.get('/whoami'))['id']}"))
    assert not is_signed_in(visitor)


@pytest.mark.parametrize("route", ["/sign-in-links", "/password-links"])
def test_a_narrowed_token_gets_no_link(team, route):
    assert refusal(team.narrowed().post(route, json={})) == (403, "forbidden")


@pytest.mark.parametrize(
    ("wanted", "reached"),
    [("/password", "/password"), ("https://example.com/", "/"), ("//example.com", "/"), ("x", "/")],
)
def test_a_password_signs_in_and_leads_only_to_this_server(team, visit, wanted, reached):
    typed = {"username": with_password(team.user).username.upper(), "password": PASSWORD}
    response = visit(None).post("/sign-in", params={"next": wanted}, data=typed)
    assert response.headers["Location"] == reached


def test_wrong_passwords_are_throttled_and_keep_the_name(team, visit):
    name = with_password(team.user).username
    other = with_password(new_user()).username
    visitor = visit(None)

    def attempt(username, password):
        return visitor.post("/sign-in", data={"username": username, "password": password})

    for _ in range(10):
        page = parsed(attempt(name, "wrong"), 422)
        assert "do not match" in words(page)
    assert page.select_one("[name=username]")["value"] == name
    assert "Too many attempts" in attempt(name, PASSWORD).text
    assert not is_signed_in(visitor)
    assert attempt(other, PASSWORD).status_code == 302


def test_an_account_without_a_password_takes_none(team, visit):
    for password in ("", "admin", team.user.password):
        typed = {"username": team.user.username, "password": password}
        assert visit(None).post("/sign-in", data=typed).status_code == 422


def test_changing_a_password_needs_the_old_one_and_signs_other_browsers_out(team, visit):
    name = with_password(team.user).username
    here, elsewhere = visit(None), visit(team.user)
    here.post("/sign-in", data={"username": name, "password": PASSWORD})
    for wrong, reason in [
        ({"current": "wrong"}, "do not match"),
        ({"password": "password1", "repeated": "password1"}, "too common"),
        ({"repeated": "other"}, "differ"),
    ]:
        response = here.post("/password", data=NEW | {"current": PASSWORD} | wrong)
        assert reason in words(parsed(response, 422))
    assert here.post("/password", data=NEW | {"current": PASSWORD}).status_code == 302
    assert (is_signed_in(here), is_signed_in(elsewhere)) == (True, False)


def test_a_forgotten_password_is_reset_without_mail(team, cli, visit):
    forgetful = with_password(team.add_user("member"))
    assert "Only an admin" in cli.fails("reset-password", forgetful.username)
    User.objects.filter(pk=team.user.pk).update(is_superuser=True)
    link = cli("reset-password", forgetful.username).strip()
    visitor = visit(None)
    assert forgetful.username in visitor.text(link)
    assert "Back to the dashboard" not in visitor.text(link)
    assert visitor.post(link, data=NEW).status_code == 302
    assert "thyma reset-password" in words(parsed(visitor.get(link), 404))
    typed = {"username": forgetful.username, "password": NEW["password"]}
    assert visit(None).post("/sign-in", data=typed).status_code == 302


def test_a_form_from_another_site_is_refused(web, api):
    memory = api.learn("ops", "A fact")
    for headers in ({"X-CSRFToken": "y" * 32}, {"Origin": "https://example.com"}):
        response = web.post("memories/delete", data={"id": memory["id"]}, headers=headers)
        assert "nothing was done" in words(parsed(response, 403))
    assert api.open(memory)["status"] == "live"


def test_an_invitation_makes_one_account(team, web, visit):
    link = shown_once(web.submit("settings/", role="viewer", note="For the auditor"))
    assert link not in web.get("settings/").text
    guest, name = visit(None), f"guest-{team.project.pk}"
    taken = guest.post(link, data=NEW | {"username": team.user.username.upper()})
    assert "is taken" in words(parsed(taken, 422))
    assert guest.post(link, data=NEW | {"username": name}).headers["Location"] == web.home
    assert team.project.memberships.get(user__username=name).role == "viewer"
    assert visit(None).post(link, data=NEW | {"username": f"{name}-2"}).status_code == 404
    assert f"{name} joined" in web.text("settings/audit")


def test_an_invitation_ends_when_withdrawn_expired_or_its_owner_is_demoted(team, web, visit):
    second = team.add_user("owner")
    theirs = shown_once(visit(second).submit("settings/", role="owner"))
    links = [shown_once(web.submit("settings/", role="member")) for _ in range(3)]
    _, withdrawn, expired, _ = team.project.invitations.order_by("id")
    web.act(f"settings/members/{second.username}/role", role="viewer")
    web.act(f"settings/invitations/{withdrawn.pk}/withdraw")
    Invitation.objects.filter(pk=expired.pk).update(expires_at=timezone.now() - timedelta(days=1))
    guest = visit(new_user())
    assert [guest.post(link).status_code for link in (theirs, *links)] == [404, 404, 404, 302]


def test_a_removed_members_tokens_and_pages_stop(team, web, visit):
    member = team.member()
    name = ok(member.get("/whoami"))["user"]
    bound = team.client(ok(member.post("/tokens", json={"project": member.project_id}))["token"])
    ok(member.post("/projects", json={"name": "their-own"}))
    browser = visit(User.objects.get(username=name))
    web.act(f"settings/members/{name}/remove")
    assert refusal(bound.get("agents")) == (401, "token_revoked")
    assert refusal(member.get("agents")) == (404, "project_not_found")
    assert browser.get("").status_code == 404
    assert member.get("/projects/their-own").status_code == 200


def test_a_project_keeps_an_owner(team, web):
    own = f"settings/members/{team.user.username}"
    for response in (web.submit(f"{own}/role", role="member"), web.submit(f"{own}/remove")):
        assert (response.status_code, "only owner" in response.text) == (409, True)
    team.add_user("owner")
    assert "You have left" in words(web.act(f"{own}/remove"))


def test_a_token_is_shown_once_works_as_scoped_and_is_revoked(team, api, web):
    api.learn("ops", "A fact")
    secret = shown_once(web.submit("settings/tokens", name="Bot", scope="ops", days="7"))
    token = ok(team.client(secret).get("/whoami"))
    assert (token["agent"], token["personal"], bool(token["expires_at"])) == ("ops", False, True)
    listed = web.text("settings/tokens", "table")
    assert f"{team.user.username} Only as ops just now" in listed
    assert secret not in web.get("settings/tokens").text
    web.act(f"settings/tokens/{token['id']}/revoke")
    assert refusal(team.client(secret).get("/whoami")) == (401, "token_revoked")
    assert f"revoked the token Bot {token['id']} (Only as ops)" in web.text("settings/audit")


def test_a_name_in_full_width_letters_works_as_typed(team, web, visit):
    typed = f"ｓａｍ{team.project.pk}"
    link = shown_once(web.submit("settings/", role="member"))
    assert visit(None).post(link, data={"username": typed, **NEW}).status_code == 302

    again = visit(None)
    again.post("/sign-in", data={"username": typed, "password": NEW["password"]})
    assert is_signed_in(again)
    web.act(f"settings/members/{typed}/role", role="viewer")
    assert again.submit(f"settings/members/{typed}/remove").headers["HX-Redirect"] == "/"


def test_revoking_the_token_that_signed_this_browser_in_leaves_a_way_back(api, visit):
    here, elsewhere = visit(None), visit(None)
    for browser in (here, elsewhere):
        browser.get(ok(api.post("/sign-in-links", json={}))["path"])
    revoke = f"settings/tokens/{ok(api.get('/whoami'))['id']}/revoke"

    assert "You have no password" in words(here.act(revoke))
    assert (is_signed_in(here), is_signed_in(elsewhere)) == (True, False)
    assert here.post("/password", data=NEW).status_code == 302
    assert here.submit(revoke).text == "That token was already revoked."
