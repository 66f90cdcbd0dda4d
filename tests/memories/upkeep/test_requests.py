"""A request to compact ends with what happened, and who did it."""

import pytest

from tests.inbox.mail import ask, request_of
from tests.memories.upkeep.conftest import NET_30, NET_45, apply, plan
from tests.support.clients import ok
from tests.support.visitor import Visitor

STILL_OPEN = "Still open in Review: 1 conflict."


@pytest.fixture
def outcome(api, check):
    api.learn_all("ops", [NET_30, NET_45])
    check()
    sent = ask(api, "ops", "compact")
    return lambda: tuple(request_of(api, sent)[key] for key in ("state", "outcome"))


def test_a_teammates_nothing_to_do_cancels_it_in_their_name(team, outcome):
    teammate = team.add_user("member")
    with Visitor(team, teammate) as web:
        button = web.page("agents/ops/").select_one("[hx-post$=nothing-to-do]")
        assert "cancels the request" in button["hx-confirm"]
        web.act(button["hx-post"])
    dismissed = f"{teammate}, for ops, dismissed the notice without compacting."
    assert outcome() == ("cancelled", f"{dismissed} {STILL_OPEN}")


def test_an_agent_that_dismisses_its_notice_declines(team, outcome):
    ok(team.narrowed(agent="ops").post("agents/ops/compaction/dismiss"))
    assert outcome() == ("declined", f"ops dismissed the notice without compacting. {STILL_OPEN}")


def test_a_plan_emptied_of_its_steps_is_not_done(team, outcome):
    ops = team.narrowed(agent="ops")
    ok(apply(ops, plan(ops) | {"steps": []}))
    assert outcome() == ("declined", f"ops applied an empty plan. {STILL_OPEN}")


def test_an_applied_plan_is_done(team, outcome):
    ops = team.narrowed(agent="ops")
    ok(apply(ops, plan(ops)))
    assert outcome() == (
        "done",
        "ops applied a plan that replaced 1, deleted 0, wrote 0 and kept 1.",
    )
