"""Settings that are hard to take back say what will happen, and ask first."""

from datetime import timedelta

from django.utils import timezone
from playwright.sync_api import expect

from tests.support.chromium import PHONE, assert_accessible
from tests.support.clients import ok


def test_shortening_retention_says_how_many_episodes_will_go(team, api, cli, browse):
    api.learn_all("ops", ["Deployed v1", "Deployed v2"], "episodic")
    api.observe("ops", "The outage of May", pinned=True)
    team.project.memories.update(reinforced_at=timezone.now() - timedelta(days=40))
    api.observe("ops", "Deployed v3")
    page = browse(team.user, "settings/upkeep", viewport=PHONE)
    days = page.get_by_label("Days to keep an episode")

    days.fill("60")
    days.press("Enter")
    expect(page.locator(".toast")).to_have_text("Saved.")
    page.reload()
    for shorter in ("30", "20"):
        days.fill(shorter)
        days.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text(f"2 episodes older than {shorter} days")
    assert ok(api.get("upkeep"))["retention_days"] == 60
    assert_accessible(page)
    page.get_by_role("button", name="Shorten it").click()
    expect(page.get_by_role("alert")).to_have_count(0)
    assert ok(api.get("upkeep"))["retention_days"] == 20
    assert "2 episodes will go at the next pruning" in cli("upkeep", "--retention", "10d")


def test_an_owner_is_asked_before_demoting_themselves(team, browse):
    page = browse(team.user, "settings/")

    def save_own_role():
        page.get_by_role("combobox", name=f"Role of {team.user}").select_option("viewer")
        page.get_by_role("button", name=f"Save the role of {team.user}").click()

    save_own_role()
    expect(page.get_by_role("alert")).to_contain_text("is the only owner")
    team.add_user("owner")
    save_own_role()
    expect(page.get_by_text("Only another owner can make you an owner again")).to_be_visible()
    assert team.project.memberships.get(user=team.user).role == "owner"
    assert_accessible(page)
    page.get_by_role("button", name="Become a viewer").click()
    expect(page.get_by_role("heading", name="Invite somebody")).to_have_count(0)
    assert team.project.memberships.get(user=team.user).role == "viewer"
