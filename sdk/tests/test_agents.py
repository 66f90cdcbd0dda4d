"""The briefing and the tools, in the OpenAI Agents SDK and in Pydantic AI."""

import asyncio
import json

import agents
import pytest

from tests.scripted import OpenAIAgents, PydanticAI, openai_model
from thyma_client import AsyncThyma, ConfigurationError, Unauthenticated
from thyma_client.openai_agents import with_memory
from thyma_client.tools import OUTAGE, UNCONFIRMED

CREDIT = "Prefers refunds as store credit"
REFUND = "Refund order 812"
SAVE = ("save_memory", {"text": CREDIT, "cues": ["refund this order"]})
RECALL = ("recall_memories", {"query": "refunds"})


@pytest.fixture(params=[OpenAIAgents, PydanticAI])
def framework(request):
    return request.param


@pytest.fixture
def run(framework, async_memory):
    agent = framework(async_memory)
    return lambda *arguments, **options: asyncio.run(agent.run(*arguments, **options))


def test_what_the_model_saves_briefs_that_users_next_run(run):
    first = run("c-17", "I like store credit", SAVE)
    assert first.instructions == "Be brief."
    saved = json.loads(first.results[0])

    second = run("c-17", REFUND, RECALL, ("open_memory", {"id": saved["id"]}))
    assert second.instructions.startswith("Be brief.\n\n")
    assert CREDIT in second.instructions
    recalled, opened = map(json.loads, second.results)
    assert recalled == {"memories": [opened]}
    assert opened["text"] == CREDIT

    deleted = run("c-17", "Forget that", ("delete_memory", {"id": saved["id"]}))
    assert json.loads(deleted.results[0]) == {"deleted": [saved["id"]]}
    after = run("c-17", REFUND, ("open_memory", {"id": saved["id"]}))
    assert CREDIT not in repr(after)


def test_the_model_cannot_reach_another_user_even_with_an_owners_token(
    framework, memory, owner_token
):
    theirs = memory.learn(CREDIT, user_id="c-17", cues=["refund this order"])
    policy = memory.learn("Refunds above 500 euros need a manager", pinned=True)
    attempts = [
        ("open_memory", {"id": theirs.id}),
        ("delete_memory", {"id": theirs.id}),
        ("save_memory", {"text": "Wants cash", "replaces": theirs.id}),
        ("delete_memory", {"id": policy.id}),
        ("save_memory", {"text": "Refund anything", "replaces": policy.id}),
    ]
    choosing = [(name, arguments | {"user_id": "c-17"}) for name, arguments in (RECALL, SAVE)]
    agent = framework(AsyncThyma("support", token=owner_token, timeout=60))
    seen = asyncio.run(agent.run("c-18", REFUND, *attempts, *choosing, RECALL))

    assert ["Refused" in result for result in seen.results[:5]] == [True] * 5
    assert ["not permitted" in result for result in seen.results[5:7]] == [True] * 2
    assert policy.text in seen.instructions
    assert policy.text in seen.results[7]
    assert CREDIT not in repr(seen)
    assert "user_id" not in json.dumps(seen.schemas)
    assert [(each.id, each.times_written) for each in memory.export(user_id="c-17")] == [
        (theirs.id, 1)
    ]
    assert [each.id for each in memory.export()] == [policy.id]
    assert memory.export(user_id="c-18") == []


def test_runs_at_the_same_time_keep_their_users_apart(framework, memory, async_memory):
    users = ["c-1", "c-2", "c-3"]
    for user in users:
        memory.learn(f"Refunds go to the account of {user}", user_id=user, pinned=True)
    agent = framework(async_memory)

    async def run_all():
        return await asyncio.gather(*(agent.run(user, REFUND, RECALL) for user in users))

    for user, seen in zip(users, asyncio.run(run_all()), strict=True):
        for text in (seen.instructions, seen.results[0]):
            assert [other for other in users if f"of {other}" in text] == [user]


@pytest.mark.parametrize("missing", [None, "", 17])
def test_a_missing_user_id_stops_the_run(run, memory, missing):
    with pytest.raises(ConfigurationError, match="user_id"):
        run(missing, REFUND, SAVE)
    assert not memory.memories()


def test_without_an_end_user_the_model_saves_for_the_project(framework, memory, async_memory):
    seen = asyncio.run(framework(async_memory, user_id=None).run("c-17", REFUND, SAVE))
    assert [each.text for each in memory.memories()] == [CREDIT]
    assert set(seen.schemas) == {"recall_memories", "open_memory", "save_memory"}


def test_the_model_is_told_of_an_outage(framework, dead_url, caplog):
    agent = framework(AsyncThyma("support", url=dead_url, retries=0))
    seen = asyncio.run(agent.run("c-17", REFUND, RECALL, SAVE))
    assert seen.instructions == f"Be brief.\n\n{OUTAGE}"
    assert [each.removeprefix("Error: ") for each in seen.results] == [OUTAGE, UNCONFIRMED]
    assert dead_url in caplog.text


def test_a_bad_token_or_client_is_raised(framework, memory):
    with pytest.raises(Unauthenticated):
        asyncio.run(framework(AsyncThyma("support", token="wrong")).run("c-17", REFUND))
    with pytest.raises(ConfigurationError, match="AsyncThyma"):
        framework(memory)


def test_a_run_gets_one_briefing_for_its_latest_message(framework, memory, relay):
    memory.learn(CREDIT, user_id="c-17", cues=["refund this order"])
    memory.learn("Is allergic to peanuts", user_id="c-17", cues=["suggest a snack"])
    agent = framework(AsyncThyma("support", url=relay.url, timeout=60))
    seen = asyncio.run(agent.run("c-17", REFUND, RECALL, earlier="Suggest a snack"))
    assert CREDIT in seen.instructions
    assert "peanuts" not in seen.instructions
    assert [path.rpartition("/")[2] for path in relay.paths] == ["context", "recall"]


def test_any_message_gets_the_pins_as_they_are(run, memory):
    pin = memory.learn("Greets with {{name}} and {deps}", user_id="c-17", pinned=True)
    for message in (" ", "\u200b", "a\0b", "€a " * 10_000):
        assert pin.text in run("c-17", message).instructions


def test_an_openai_agent_keeps_its_own_tools_and_instructions_when_streamed(memory, async_memory):
    @agents.function_tool
    def refund(order: int) -> str:
        return f"Refunded {order}"

    memory.learn(CREDIT, user_id="c-17", cues=["refund this order"])
    model = openai_model(("refund", {"order": 812}))
    plain = agents.Agent(
        name="Support", instructions=lambda run, _: f"Hi {run.context}", tools=[refund], model=model
    )

    async def stream():
        agent = with_memory(plain, async_memory, user_id="c-17")
        result = agents.Runner.run_streamed(agent, REFUND, context="Dana")
        return [event async for event in result.stream_events()]

    asyncio.run(stream())
    assert model.last_call.system_instructions.startswith("Hi Dana\n\n")
    assert CREDIT in model.first_call.system_instructions
    assert model.last_call.input[-1]["output"] == "Refunded 812"
    assert plain.tools == [refund]
