import re
from datetime import timedelta

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from playwright.sync_api import expect

from projects import pairing
from projects.access import Caller, access_project
from projects.models import Token
from projects.plans.requests import request_pro
from tests.projects.machines import waiting_to_pair
from tests.support.chromium import PHONE, assert_accessible
from tests.support.clients import NEEDS_PRO, Cli, new_user, ok, refusal
from tests.support.visitor import parsed
from tests.thyma_web.api.routes import FACT


@pytest.fixture
def operator(team):
    return new_user(is_superuser=True)


def admin_pages(team):
    ok(team.owner.post("plan/request", json={}))
    rows = {"project": team.project, "planrequest": team.project.plan_requests.get()}
    rows |= {"user": team.user, "auditevent": team.project.audit_events.last()}
    return [
        "/admin/",
        "/admin/projects/planpolicy/",
        *(f"/admin/projects/{model}/?q={team.project.name}" for model in rows),
        *(f"/admin/projects/{model}/{row.pk}/change/" for model, row in rows.items()),
    ]


def test_the_admin_sends_a_question_about_history_to_the_audit_log(team, visit, operator):
    history = visit(operator).get(f"/admin/projects/project/{team.project.pk}/history/")
    assert history.headers["Location"] == "/admin/projects/auditevent/"


def test_the_admin_is_for_admins_and_shows_no_memory_or_secret(team, api, visit, operator):
    api.learn("ops", "The vault is kept by quillon")
    team.user.is_staff = True
    team.user.set_password("seven brisk otters")
    team.user.save()
    hidden = ["quillon", team.user.password, Token.objects.get(user=team.user).secret_hash]
    stranger, owner, admin = visit(None), visit(team.user), visit(operator)
    for path in admin_pages(team):
        assert stranger.get(path, follow_redirects=True).url.path == "/sign-in"
        assert owner.get(path, follow_redirects=True).status_code == 403
        page = admin.page(path)
        assert not page.select("script:not([src]), style, [style]"), path
        assert not [secret for secret in hidden if secret in str(page)], path

    for probe in ("user/?password__startswith=m", "project/?memories__body__contains=q"):
        assert admin.get(f"/admin/projects/{probe}").status_code == 400
    credentials = {"username": team.user.username, "password": "seven brisk otters"}
    assert stranger.post("/admin/login/", data=credentials).headers["Location"].startswith("/sign")


def test_the_list_of_projects_filters_by_plan_in_a_fixed_number_of_queries(new_team, operator):
    client = Client()
    client.force_login(operator)

    def listing(**query):
        with CaptureQueriesContext(connection) as queries:
            return client.get("/admin/projects/project/", query).text, len(queries)

    _, before = listing()
    free, ending = new_team(), new_team()
    free.downgrade()
    ending.downgrade()
    ending.upgrade(expires_at=timezone.now())
    assert listing()[1] == before
    for plan, shown in (("free", [free]), ("pro", [ending]), ("ending", [ending])):
        for each in (free, ending):
            page, _ = listing(plan=plan, q=each.project.public_id)
            assert (each.project.name in page) == (each in shown)


def test_an_admin_changes_policy_and_people_but_cannot_lock_themselves_out(
    team, api, visit, operator
):
    admin = visit(operator)
    admin.post("/admin/projects/planpolicy/1/change/", data={"pro_for_others": "on"})
    assert ok(api.post("/projects", json={"name": "second"}))["plan"] == "pro"

    own = f"/admin/projects/user/{operator.pk}/change/"
    refused = admin.post(own, data={"is_active": "on"}, follow_redirects=True)
    assert "cannot remove yourself" in refused.text
    admin.post(f"/admin/projects/user/{team.user.pk}/change/", data={})
    assert refusal(api.get("plan")) == (401, "invalid_token")
    assert "account.change" in admin.get("/admin/projects/auditevent/?action=account.change").text

    chosen = {"action": "revoke_pro", "_selected_action": team.project.pk}
    admin.post("/admin/projects/project/", data=chosen)
    assert ok(team.member().get("plan"))["plan"] == "free"


def test_owners_are_warned_on_every_page_and_in_their_briefing(team, api, web, visit):
    assert not web.page("changes/").select(".banner.warn")
    team.downgrade()
    team.upgrade(expires_at=timezone.now() + timedelta(days=3))
    assert "Pro expires on" in web.text("changes/", ".banner.warn")
    assert "Pro expires on" in api.context("ops", "a task")["notice"]
    assert not visit(team.add_user("member")).page("changes/").select(".banner.warn")
    for other in (team.member(), team.narrowed(agent="ops")):
        assert "Pro expires on" not in other.context("ops", "a task")["notice"]


@pytest.mark.parametrize("forge", ["gitlab"], indirect=True)
def test_the_plan_page_registers_a_repository_and_keeps_what_was_typed(team, web, forge):
    forge.public = False
    page = parsed(web.submit("settings/plan/register", url=forge.repository), 422)
    assert page.select_one("[name=url]")["value"] == forge.repository
    assert "is not public" in page.select_one(".field-error").text
    forge.public = True
    web.act("settings/plan/register", url=forge.repository)
    assert "As long as the repository stays public" in web.text("settings/plan")


def test_on_free_a_code_cannot_be_approved_and_waits_for_an_upgrade(team, web):
    code = pairing.start_pairing("<b>laptop</b>", "", "::1").pairing.user_code
    team.downgrade()
    page = web.page("/pair", code=code)
    assert "<b>laptop</b>" in page.text
    assert NEEDS_PRO in page.text
    assert page.select_one("[formaction]").has_attr("disabled")
    assert "thyma pair" not in web.text("settings/machines")
    assert web.submit("settings/machines/approve", code=code).status_code == 402
    team.upgrade()
    web.act("settings/machines/approve", code=code)


def test_an_owner_asks_and_an_admin_decides_in_the_browser(team, api, browse, operator):
    team.downgrade()
    owner = browse(team.user, "settings/plan", viewport=PHONE, color_scheme="dark")
    owner.get_by_label("Message").fill("For the <billing> team")
    owner.get_by_role("button", name="Ask for Pro").click()
    expect(owner.get_by_role("button", name="Withdraw")).to_be_visible()
    assert_accessible(owner)

    admin = browse(operator, f"/admin/projects/project/?q={team.project.name}")
    admin.get_by_role("link", name="Decide").click()
    expect(admin.get_by_text("For the <billing> team")).to_be_visible()
    admin.get_by_label("Approve").check()
    admin.get_by_label("Last day of Pro").fill("2099-06-30")
    admin.get_by_role("button", name="Save").click()
    expect(admin.get_by_text("changed successfully")).to_be_visible()
    ok(api.post("memories", json=FACT))
    owner.reload()
    expect(owner.get_by_text("2099-06-30, with grace until 2099-07-14")).to_be_visible()

    admin.goto(f"/admin/projects/project/{team.project.pk}/change/")
    admin.get_by_label("Free, at once").check()
    admin.get_by_role("button", name="Save").click()
    expect(admin.get_by_text("changed successfully")).to_be_visible()
    assert refusal(api.post("memories", json=FACT)) == (402, "pro_required")


def test_an_admin_approves_only_the_repository_shown_and_no_past_day(
    team, api, admin, visit, operator
):
    team.downgrade()
    owner = access_project(Caller(user=team.user), team.project.public_id)
    shown, swapped = (f"https://github.com/acme/{name}" for name in ("open", "secret"))
    request_pro(owner, repository=shown)
    web = visit(operator)
    path = f"/admin/projects/planrequest/{team.project.plan_requests.get().pk}/change/"

    def approve(page, until=""):
        form = {each["name"]: each.get("value", "") for each in page.select("[type=hidden]")}
        form |= {"decision": "approve", "until": until}
        return web.post(path, data=form, follow_redirects=True).text

    page = web.page(path)
    request_pro(owner, repository=swapped)
    assert f"the request is now for {swapped}" in approve(page)
    by_api = admin.post(
        f"/admin/projects/{api.project_id}/request/approve", json={"repository": shown}
    )
    assert refusal(by_api) == (409, "request_changed")
    page = web.page(path)
    yesterday = (timezone.now() - timedelta(days=1)).date().isoformat()
    assert "That day has passed" in approve(page, yesterday)
    assert ok(api.get("plan"))["plan"] == "free"

    assert "changed successfully" in approve(page)
    assert team.project.licences.get(revoked_at=None).repository == swapped
    assert "already decided" in approve(page)


def test_a_second_home_is_denied_then_paired_then_revoked_in_the_browser(
    team, cli, browse, tmp_path, monkeypatch
):
    monkeypatch.setattr(pairing, "POLL_SECONDS", 1)
    cli("learn", "ops", "Deploys happen on Tuesdays")
    laptop = Cli(tmp_path / "laptop")
    page = browse(team.add_user("member"), "/pair")
    page.on("dialog", lambda dialog: dialog.accept())

    with waiting_to_pair(laptop, team.url) as (code, finish):
        page.get_by_label("The code").fill(code.lower())
        page.keyboard.press("Enter")
        page.get_by_role("button", name="Deny").click()
        expect(page.locator(".toast")).to_contain_text("Denied")
        status, shown = finish()
    assert (status, "was denied" in shown, laptop.home.exists()) == (1, True, False)

    with waiting_to_pair(laptop, team.url, "--name", "build-box") as (code, finish):
        page.goto(f"/pair?code={code}")
        assert_accessible(page)
        page.get_by_role("button", name=re.compile("Approve")).click()
        assert finish()[0] == 0
    assert "Tuesdays" in laptop("recall", "ops", "when do deploys happen")

    page.get_by_role("button", name="Revoke build-box").click()
    expect(page.get_by_text("No machine is paired")).to_be_visible()
    assert "revoked" in laptop.fails("recall", "ops", "deploys")
