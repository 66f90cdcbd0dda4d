import pytest

from benchmarks.data import OWN_DATA, read
from tests.inbox.mail import inbox, send
from tests.support.clients import ok
from thyma.client.connection import locate
from thyma.offline.context import from_copy
from thyma.offline.sync import Syncer
from thyma.shared.text.topics import has_topic

FORMAL = "User prefers formal tone in all external emails — no contractions"


def load_shop(api, step=1):
    memories = read(OWN_DATA, "shop.memories")[::step]
    bodies = [{key: value for key, value in each.items() if key != "id"} for each in memories]
    ok(api.post("memories/batch", json={"memories": bodies}))


def injected(api, agent, prompt):
    body = {"agent": agent, "tool": "codex", "prompt": prompt}
    return ok(api.post("hooks/briefing", json=body))["memory_ids"]


@pytest.mark.parametrize("step", [150, 1])
def test_a_better_match_does_not_push_out_a_good_one(api, step):
    load_shop(api, step)
    task = "send an invoice to Acme Corp"
    terms = api.learn("billing", "Acme Corp payment terms are Net-30")
    assert terms["id"] in api.context("billing", task)["memory_ids"]
    better = api.learn("billing", "Send each Acme Corp invoice to ap@acme.example")
    assert api.context("billing", task)["memory_ids"][:2] == [better["id"], terms["id"]]
    assert injected(api, "billing", task)[:2] == [better["id"], terms["id"]]


def test_an_agent_gets_its_own_preference_for_a_task_of_that_kind(api):
    load_shop(api, step=15)
    formal = api.learn("writer", FORMAL)
    task = "write an email to the vendor about the late delivery"
    assert formal["id"] in api.context("writer", task)["memory_ids"]
    assert api.context("writer", "book a room for the quarterly planning")["memory_ids"] == []


def test_an_agent_with_few_memories_gets_its_best_match_in_a_large_store(api):
    rules = [
        each["text"]
        for each in read(OWN_DATA, "shop.memories")
        if each["agent"] == "devops" and each["type"] == "semantic"
    ]
    api.learn_all(
        "ops", [*rules, *(f"Warehouse shelf {n} holds size {n} boots" for n in range(60))]
    )
    formal = api.learn("writer", FORMAL)
    task = "write an email to the vendor about the late delivery"
    assert api.context("writer", task)["memory_ids"] == [formal["id"]]
    assert api.context("ops", task)["memory_ids"] == injected(api, "writer", task) == []
    assert api.context("writer", "book a room for the quarterly planning")["memory_ids"] == []

    api.learn_all("writer", [f"Chapter {n} has {n} maps" for n in range(10)])
    assert api.context("writer", task)["memory_ids"] == []


def test_a_general_task_gets_only_strong_matches(api):
    task = "CI is red, take a look"
    load_shop(api, step=3)
    filler = " ".join(f"Garden bed {n} has tulips and needs water." for n in range(30))
    long = api.learn("ops", f"{filler} Take the red hose. Look for the CI label on the tap.")
    assert long["id"] in [each["id"] for each in api.recall("dev", task) if each["relevant"]]
    assert api.context("dev", task)["memory_ids"] == []
    rule = api.practice("ops", "CI is red", "check the Docker Hub pull limit first")
    assert api.context("dev", task)["memory_ids"] == [rule["id"]]


def test_a_prompt_without_a_topic_gets_only_pins(team, api, tmp_path, monkeypatch):
    load_shop(api, step=3)
    red = api.learn("devops", "When CI is red, look at the Docker Hub limit and fix it first")
    pin = api.learn("devops", "Never deploy on a Friday", pinned=True)
    monkeypatch.setenv("THYMA_HOME", str(tmp_path))
    environment = {"THYMA_URL": team.url, "THYMA_TOKEN": team.owner.token}
    target = locate(tmp_path, environment, project=team.project.name)
    Syncer().sync(target.connect(), [])

    def offline(prompt, **options):
        return from_copy(target, "devops", prompt, **options)["memory_ids"]

    for prompt in ("fix it", "CI is red, take a look", "ok, try again please"):
        assert injected(api, "devops", prompt) == offline(prompt, from_hook=True) == [pin["id"]]
    assert api.context("devops", "fix it")["memory_ids"] == offline("fix it") == [pin["id"]]
    assert red["id"] in injected(api, "devops", "CI is red: Docker Hub says toomanyrequests")
    assert red["id"] in offline("CI is red: Docker Hub limit", from_hook=True)


def test_every_labelled_task_has_a_topic():
    assert all(has_topic(each["task"], unasked=True) for each in read(OWN_DATA, "shop.tasks"))


def test_a_message_reaches_the_agent_unless_thyma_found_what_it_names(api):
    load_shop(api)
    find = "Find the rule we saved about password resets"
    assert send(api, "devops", find)["answer"]["memories"] == []
    assert inbox(api, "devops")["unread"] == 1

    alike = api.learn("lead", "A forgotten password is changed through an emailed link")
    assert [each["id"] for each in send(api, "devops", find)["answer"]["memories"]] == [alike["id"]]
    assert inbox(api, "devops")["unread"] == 2

    rule = api.practice("lead", "a customer asks for a password reset", "verify their address")
    assert send(api, "devops", find)["answer"]["memories"][0]["id"] == rule["id"]
    assert inbox(api, "devops")["unread"] == 2


def test_one_word_of_a_cue_does_not_serve_a_text_that_the_model_cannot_read(api):
    load_shop(api)
    cues = ["Prepare the Almaty sales report", "Prepare figures for Kazakhstan"]
    report = api.learn("data", "Отчёт по продажам строится в тенге", cues=cues)
    assert api.context("data", "Prepare a chess opening against the Sicilian")["memory_ids"] == []
    assert api.context("data", "sales report for Kazakhstan")["memory_ids"][0] == report["id"]
