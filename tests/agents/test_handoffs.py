from tests.support.clients import ok, refusal
from tests.support.storage import tables_containing

CONTINUE = "continue where we left off"
TOKEN = "ghp_" + "aB3dE5gH7j" * 4


def close(client, agent, **fields):
    return client.post(f"agents/{agent}/close", json={"title": "The tax report"} | fields)


def test_the_same_persons_next_agent_gets_the_latest_handoff_when_it_asks(team, api, cli):
    ok(close(api, "codex", next="an older step"))
    cli("close", "claude", "--title", "Tax report", "--done", "CSV\n# export", "--next", "totals")
    ok(close(api, "gemini"))
    for task in (CONTINUE, "Where did we leave off?", "pick up yesterday's work"):
        briefing = team.narrowed().context("opencode", task)
        assert briefing["has_context"]
        handoff, _, later = briefing["prompt_block"].partition("\n- Since then: ")
        assert handoff.endswith("by claude] Tax report\n- Done: CSV # export\n- Next: totals")
        assert later.endswith("by gemini] The tax report")
    assert not api.context("opencode", "let the upload continue where it left off")["has_context"]
    assert "Next: totals" in cli("resume", "claude")


def test_nobody_else_gets_it(team, api):
    ok(close(api, "claude", left="the totals row"))
    assert "totals" in team.narrowed(agent="claude").context("claude", CONTINUE)["prompt_block"]
    assert not team.narrowed(agent="web").context("web", CONTINUE)["has_context"]
    assert not team.member().context("theirs", CONTINUE)["has_context"]


def test_a_handoff_is_redacted_limited_and_fits_the_budget(api):
    assert refusal(close(api, "claude", done="x" * 1001)) == (413, "too_large")
    closed = ok(close(api, "claude", done="word " * 200, next=f"deploy with {TOKEN}"))
    assert (closed["redacted"], tables_containing(TOKEN)) == (["github-token"], [])
    api.learn("claude", "A pinned fact. " * 50, pinned=True)
    for budget in (50, 400, 1500):
        assert len(api.context("claude", CONTINUE, budget=budget)["prompt_block"]) <= budget
