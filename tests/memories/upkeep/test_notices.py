from datetime import timedelta

import pytest
from django.db.models import F

from memories.upkeep.notice_text import notice_lines
from projects.access import Caller, access_project
from tests.memories.upkeep.conftest import NET_30, NET_45, UNRELATED, apply, configure, notice, plan
from tests.support.clients import ok, refusal


@pytest.fixture
def full(api, check):
    """Eight facts, over a threshold of four."""
    configure(api, most_facts=4)
    api.learn_all("ops", UNRELATED[:8])
    check()


def test_the_notice_comes_above_fifty_facts_and_only_to_their_agent(api, check):
    api.learn_all("ops", [f"Shelf {n} holds {n * 3} boxes" for n in range(50)])
    api.learn("other", UNRELATED[0])
    check()
    assert notice(api) == ""
    api.learn("ops", UNRELATED[1])
    check()
    assert notice(api).splitlines() == [
        "⚠ Semantic store has 51 facts. Consider compacting.",
        "  Run `thyma export ops --type semantic` to start. Run `thyma --help compact` for more.",
        "  Or run `thyma compact ops` for a plan to edit and apply.",
    ]
    assert notice(api, "other") == ""


@pytest.mark.parametrize("how", ["plan", "dismiss"])
def test_after_nothing_to_do_it_returns_only_with_a_quarter_more(api, check, full, how):
    assert "8 facts" in notice(api)
    ok(api.post(f"agents/ops/compaction/{how}"))
    assert notice(api) == ""
    api.learn("ops", UNRELATED[8])
    check()
    assert notice(api) == ""
    api.learn("ops", UNRELATED[9])
    check()
    assert "10 facts" in notice(api)


def test_a_reader_who_looks_at_the_plan_silences_nothing(team, api, full):
    viewer = team.member("viewer")
    assert plan(viewer)["steps"] == []
    assert notice(viewer) == ""
    assert "8 facts" in notice(api)


def test_the_manual_recipe_keeps_ids_and_settles_at_what_was_learned_again(api, check, full):
    exported = api.export("ops", type="semantic")
    ok(api.post("agents/ops/wipe-type", json={"type": "semantic"}))
    check()
    assert notice(api) == ""
    for memory in exported[:6]:
        assert api.learn("ops", memory["text"])["id"] == memory["id"]
        check()
    assert notice(api) == ""
    history = ok(api.get(f"memories/{exported[0]['id']}/history"))["revisions"]
    assert [each["event"] for each in history] == ["created", "deleted", "restored"]

    api.learn_all("ops", UNRELATED[8:])
    check()
    assert "8 facts" in notice(api)


def test_an_agent_that_died_half_way_is_told_once_how_to_get_the_rest_back(team, api, full):
    wiped = ok(api.post("agents/ops/wipe-type", json={"type": "semantic"}))["change"]
    api.learn("ops", UNRELATED[0])
    team.project.changes.update(created_at=F("created_at") - timedelta(hours=2))
    told = notice(api)
    assert "You had 8 facts before `wipe-type`, and have 1 now." in told
    assert f"`thyma undo {wiped}`" in told
    assert notice(api) == ""
    api.undo(change=wiped)
    assert api.texts("ops") == UNRELATED[:8]


def test_closing_the_session_ends_a_rewrite_however_little_it_kept(team, api, full):
    ok(api.post("agents/ops/wipe-type", json={"type": "semantic"}))
    api.learn("ops", UNRELATED[0])
    ok(api.post("agents/ops/close", json={"title": "Compacted"}))
    team.project.changes.update(created_at=F("created_at") - timedelta(hours=2))
    assert notice(api) == ""


def test_conflicts_within_an_agent_are_noticed_until_settled(api, check):
    api.learn("other", NET_30)
    api.learn("ops", NET_45)
    check()
    assert notice(api) == ""
    api.learn("ops", "Acme Corp payment terms are Net-60")
    check()
    assert "1 unresolved conflict.\n  Run `thyma compact ops`" in notice(api)
    ok(apply(api, plan(api)))
    assert notice(api) == ""


def test_on_free_only_pruning_is_advised_and_a_prune_that_finds_nothing_counts(
    team, api, check, full
):
    api.learn_all("ops", UNRELATED[:3], "episodic")
    api.learn_all("ops", [NET_30, NET_45])
    api.practice("ops", "it rains", "stay in")
    api.practice("ops", "the build fails", "read the log")
    configure(api, most_episodes=2, most_rules=1)
    check()
    assert notice(api).count("⚠") == 4
    team.downgrade()
    assert notice(api).splitlines() == [
        "⚠ Episodic store has 3 episodes. Consider pruning.",
        "  Run `thyma prune ops --older-than 90d` to trash the old ones.",
    ]
    assert ok(api.post("agents/ops/prune", json={"older_than": "90d"}))["count"] == 0
    assert notice(api) == ""


def test_notices_cost_one_query_and_one_more_when_due(team, api, full, django_assert_num_queries):
    actor = access_project(Caller(user=team.user), team.project.public_id)
    agent = team.project.agents.get()
    with django_assert_num_queries(2):
        assert notice_lines(actor, agent, "ops")
    configure(api, most_facts=50)
    with django_assert_num_queries(1):
        assert notice_lines(actor, agent, "ops") == []


def test_only_an_owner_sets_thresholds_and_only_to_sense(team, api, cli):
    assert refusal(team.member().patch("upkeep", json={"most_facts": 9})) == (403, "forbidden")
    for nonsense in ({"most_facts": 0}, {"retention_days": -1}, {"most_rules": 10**12}):
        assert refusal(api.patch("upkeep", json=nonsense)) == (422, "invalid")
    assert "after 84 days" in cli("upkeep", "--retention", "12w", "--most-facts", "9")
    changed = cli.json("upkeep", "--retention", "off")
    assert (changed["retention_days"], changed["most_facts"]) == (None, 9)
