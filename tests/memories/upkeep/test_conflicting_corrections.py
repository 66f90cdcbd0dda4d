import pytest
from playwright.sync_api import expect

from tests.inbox.mail import ask, request_of
from tests.memories.upkeep.conftest import apply, plan
from tests.support.clients import ok, refusal
from tests.support.reporting import correct


@pytest.fixture
def pair(api, check):
    bodies = [
        {"type": "fact", "wrong": "pip", "right": "uv"},
        {"type": "naming", "wrong": "pip install", "right": "poetry"},
    ]
    made = [ok(api.post("corrections", json={"agent": "ops"} | body)) for body in bodies]
    check()
    return made


def in_force(api):
    return [(each["right"], each["type"]) for each in ok(api.get("corrections"))["corrections"]]


@pytest.mark.parametrize(("kept", "left"), [(0, ("uv", "fact")), (1, ("poetry", "naming"))])
def test_a_person_keeps_either_and_can_take_it_back(team, api, browse, pair, kept, left):
    page = browse(team.user, "review")
    page.get_by_role("button", name="Keep this one").nth(kept).click()
    expect(page.locator("form.review")).to_have_count(0)
    assert in_force(api) == [left]
    assert api.open(pair[1 - kept])["id"] == pair[kept]["id"]
    page.get_by_role("button", name="Undo").click()
    expect(page.locator("form.review")).to_have_count(1)
    assert len(in_force(api)) == 2


def test_a_plan_cannot_settle_it_and_its_request_says_so(api, pair):
    sent = ask(api, "ops", "compact")
    empty = plan(api)
    request = request_of(api, sent)
    assert request["state"] == "failed"
    assert request["outcome"].endswith("Still open in Review: 1 conflict.")
    sources = [{"id": each["id"], "version": 1} for each in pair]
    step = {"action": "merge", "survivor": pair[0]["id"], "memories": sources}
    assert refusal(apply(api, empty | {"steps": [step]})) == (409, "is_a_correction")


def test_rival_versions_and_tools_reach_review(api, cli, check, web):
    rivals = ["Python 3.11", "Python 3.12", "jest", "vitest"]
    for term in [*rivals, "Python 3", "Node 22", "uv", "uvx"]:
        cli("corrections", "--add", f"always use `{term}`")
    check()
    cards = web.page("review", show="conflict").select("form.review")
    found = [{term for term in rivals if f"use `{term}`." in card.text} for card in cards]
    assert sorted(map(sorted, found)) == [rivals[:2], rivals[2:]]


def test_a_second_choice_for_one_term_says_that_it_replaces_the_first(api, cli):
    first = correct(api, "pip", "uv")
    shown = cli("corrections", "--add", "use poetry instead of pip")
    assert f"It replaces the earlier correction {first['id']}." in shown
    assert in_force(api) == [("poetry", "tool-preference")]
