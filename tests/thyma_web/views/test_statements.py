"""Pages do not claim what is switched off, has ended or did not happen."""

from datetime import timedelta

import pytest
from django.urls import reverse
from django.utils import timezone
from playwright.sync_api import expect

from memories.models.serving import LOG_RETENTION
from projects import pairing
from projects.models import LicenceSource
from tests.support.clients import ok
from tests.support.reporting import capture, record, run
from tests.support.visitor import parsed, words


@pytest.mark.parametrize("rule", ["all", "failures"])
def test_no_warning_is_promised_while_the_guard_is_off(api, web, rule):
    web.act(f"experience/guard/{rule}", mode="off")
    assert "Every agent is warned" not in web.text("experience/")
    capture(api, "make dist")
    shown = web.text("experience/")
    assert "The guard is off for failures, so no agent is warned" in shown
    assert "Agents are warned" not in shown
    assert ("is off for corrections" in web.text("experience/corrections")) == (rule == "all")

    web.act("experience/guard/failures", mode="warn")
    assert "Agents are warned of 1 failure" in web.text("experience/")
    web.act(web.page("experience/").select_one("main li button")["hx-post"])
    assert "Every warning has retired" in web.text("experience/")


def test_a_disabled_procedure_with_new_steps_does_not_blame_runs_it_never_had(api, web):
    procedure = record(api, "ship", "make dist")
    for _ in range(5):
        run(api, procedure, succeeded=False)
    assert "0 of its 5 runs succeeded" in web.text("experience/procedures/ship")
    record(api, "ship", "make release")
    shown = web.text("experience/procedures/ship")
    assert "0 runs" not in shown
    assert "Its steps have changed since" in shown


@pytest.mark.parametrize(("days", "badge"), [(1, "public"), (-1, "expired"), (-20, "expired")])
def test_an_approval_that_has_expired_says_so(team, web, days, badge):
    team.downgrade()
    team.project.licences.create(
        source=LicenceSource.REPOSITORY,
        repository="corp.example/shop",
        expires_at=timezone.now() + timedelta(days=days),
    )
    assert f"corp.example/shop {badge} " in web.text("settings/plan")


def test_a_machine_whose_approver_was_revoked_is_not_connecting(api, web):
    code = pairing.start_pairing("laptop", "", "::1").pairing.user_code
    ok(api.post(f"pairings/{code}/approve"))
    assert "laptop connecting" in web.text("settings/machines")
    ok(api.delete(f"/tokens/{ok(api.get('/whoami'))['id']}"))
    assert "laptop" not in web.text("settings/machines")


def test_an_action_that_changed_nothing_says_so(team, api, web):
    memory = api.learn("ops", "Terms are Net-30")
    revision = team.project.memories.get().revisions.get().pk
    toasts = [
        web.act("end-users/erase", user_id="nobody"),
        web.act(f"settings/members/{team.user}/role", role="owner"),
        web.act(f"/m/{memory['id']}/restore/{revision}"),
    ]
    assert [words(each) for each in toasts] == [
        "That end user has no memories to erase.",
        f"{team.user} already has the role owner.",
        "It already has that text.",
    ]


def test_a_secret_leaves_the_page_once_it_is_withdrawn_or_revoked(team, browse):
    page = browse(team.user, "settings/")
    page.on("dialog", lambda dialog: dialog.accept())
    secret = page.locator(".shown-once")
    for note in ("Earlier", "Latest"):
        page.get_by_label("Who it is for").fill(note)
        page.get_by_role("button", name="Create a link").click()
        expect(page.get_by_role("listitem").filter(has_text=note)).to_be_visible()
    for note, secrets_left in (("Earlier", 1), ("Latest", 0)):
        row = page.get_by_role("listitem").filter(has_text=note)
        row.get_by_role("button", name="Withdraw").click()
        expect(row).to_have_count(0)
        expect(secret).to_have_count(secrets_left)

    page.get_by_role("link", name="Tokens").click()
    page.get_by_label("Name").fill("Bot")
    page.keyboard.press("Enter")
    expect(secret).to_be_visible()
    page.get_by_role("row", name="Bot").get_by_role("button", name="Revoke").click()
    expect(page.get_by_role("row", name="Bot")).to_contain_text("revoked")
    expect(secret).to_have_count(0)


def test_an_edit_conflict_names_who_changed_the_text(team, api, web, visit):
    memory = api.learn("ops", "Terms are Net-30")
    path = f"/m/{memory['id']}/edit"

    def warning():
        page = parsed(web.submit(path, version=1, text="Terms are Net-90"), 422)
        return words(page.select_one(".banner.warn b"))

    web.act(path, version=1, text="Terms are Net-45")
    api.learn("ops", "Terms are Net-45")
    assert warning() == "You changed this elsewhere after opening this form."
    member = team.add_user("member")
    visit(member).act(path, version=2, text="Terms are Net-60")
    assert warning() == f"{member} changed this while you were editing."


def test_a_memorys_page_claims_no_more_than_its_records_show(team, api, visit):
    memory = api.learn("ops", "The door code is 4711", private=True)
    editor = team.add_user("owner")
    visit(editor).act(f"/m/{memory['id']}/edit", version=1, text="Ask for the door code")
    team.project.memories.update(created_at=timezone.now() - LOG_RETENTION)

    page = visit(team.add_user("member")).page(f"/m/{memory['id']}")
    assert str(editor) not in words(page.find("dt", string="Written").find_next("dd"))
    assert f"Not served in the last {LOG_RETENTION.days} days" in words(page)


@pytest.mark.parametrize("action", ["withdraw_plan_request", "unregister_repository"])
def test_what_has_already_ended_is_not_reported_as_ended_now(team, web, action):
    assert "It was already" in words(web.act(reverse(action, args=[team.project.public_id])))
