import shlex
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memories.upkeep.outdated import last_day_of
from tests.memories.upkeep.conftest import BRIEF, FULLER, NET_30, NET_45, UNRELATED, apply, plan
from tests.support.clients import ok, refusal
from tests.support.storage import make_older

EPISODES = [f"The checkout test timed out waiting for the iframe in run {n}" for n in (7, 19, 23)]
EXPIRED = "The v1 endpoint stays up until 2020-06-30"


@pytest.fixture
def ids(api):
    """A store with each kind of problem, by text."""
    facts = [NET_30, FULLER, NET_45, BRIEF, EXPIRED, UNRELATED[0]]
    written = api.learn_all("ops", facts)["ids"] + api.learn_all("ops", EPISODES, "episodic")["ids"]
    return dict(zip(facts + EPISODES, written, strict=True))


def outline(proposed):
    return [
        (step["problem"], step["action"], [memory["text"] for memory in step["memories"]])
        for step in proposed["steps"]
    ]


@pytest.mark.parametrize("model", ["the default", "none"])
def test_a_plan_finds_each_problem_and_changes_nothing(api, ids, settings, model):
    if model == "none":
        settings.EMBEDDING_MODEL = model
    api.learn("other", "Acme Corp payment terms are Net-60")
    proposed = plan(api)
    assert outline(proposed) == [
        ("conflict", "merge", [NET_30, NET_45]),
        ("duplicate", "merge", [FULLER, BRIEF]),
        ("outdated", "keep", [EXPIRED]),
        ("recurring", "keep", EPISODES),
    ]
    assert [step["survivor"] for step in proposed["steps"][:2]] == [ids[NET_45], ids[FULLER]]
    assert api.texts("ops") == list(ids)


def test_an_edited_plan_is_one_change_that_accounts_for_every_source(api, ids):
    api.edit({"id": ids[BRIEF]}, pinned=True, tags=["safety"])
    before = api.export("ops")
    edited = plan(api)
    edited["steps"][2]["action"] = "delete"
    rule = {"when": "the checkout test times out", "then": "log in with password=hunter2hunter2"}
    edited["steps"][3] |= {"action": "rewrite", "into": rule}
    meanwhile = api.learn("ops", UNRELATED[1])

    done = ok(apply(api, edited))
    (new,) = done["created"]
    assert done["replaced"] == {
        ids[NET_30]: ids[NET_45],
        ids[BRIEF]: ids[FULLER],
        **{ids[text]: new for text in EPISODES},
    }
    assert (done["deleted"], set(done["kept"])) == ([ids[EXPIRED]], {ids[NET_45], ids[FULLER]})
    assert {old: api.open({"id": old})["id"] for old in done["replaced"]} == done["replaced"]
    assert "hunter2" not in api.open({"id": new})["then"]
    survivor = api.open({"id": ids[FULLER]})
    assert (survivor["pinned"], survivor["tags"]) == (True, ["safety"])
    assert api.texts("ops")[:-1] == [FULLER, NET_45, UNRELATED[0], meanwhile["text"]]

    assert api.undo()["undone"] == [done["change"]]
    essentials = [
        [(m["id"], m["pinned"], m["tags"]) for m in e] for e in (before, api.export("ops"))
    ]
    assert essentials[0] == essentials[1][:-1]


@pytest.mark.parametrize("what", ["edited", "deleted", "purged", "repeated", "applied"])
def test_a_plan_whose_memories_changed_is_refused_whole(api, ids, what):
    proposed = plan(api)
    {
        "edited": lambda: api.edit({"id": ids[BRIEF]}, text="Backups are not encrypted"),
        "deleted": lambda: api.delete(f"memories/{ids[FULLER]}"),
        "purged": lambda: api.post(f"memories/{ids[BRIEF]}/purge", json={}),
        "repeated": lambda: api.learn("ops", NET_30),
        "applied": lambda: apply(api, proposed),
    }[what]()
    before = api.export("ops")
    assert refusal(apply(api, proposed)) == (409, "stale_plan")
    assert api.export("ops") == before


def test_a_mistaken_plan_is_refused_with_its_place_and_cause(api, ids):
    api.learn("other", UNRELATED[2])
    private = api.learn("ops", UNRELATED[3], private=True)
    good, before = plan(api), api.export("ops")
    first, second, *_ = good["steps"]
    reworded = [first["memories"][0], first["memories"][1] | {"text": "Net-90"}]
    rewrite = {"action": "rewrite"}
    mistakes = {
        "steps[1]: `survivor` must be": [second, first | {"survivor": ids[BRIEF]}],
        "is listed twice": [first, first],
        "belongs to other": [{"action": "delete", "memories": api.export("other")}],
        "is private": [
            first | {"memories": [*first["memories"], {"id": private["id"], "version": 1}]}
        ],
        "only to be read": [first | {"memories": reworded}],
        "the action is merge, not rewrite": [first | {"into": {"text": "Net-90"}}],
        "text is empty": [second, first | rewrite | {"into": {"text": " "}}],
        "needs `into`": [first | rewrite],
        "cannot replace it": [first | rewrite | {"into": {"type": "episodic", "text": "Paid"}}],
        "which another removes": [second, first | rewrite | {"into": {"text": BRIEF}}],
        "'survivour' in steps[0]": [first | {"survivour": ""}],
        "steps[0].action": [first | {"action": "drop"}],
    }
    cases = {cause: good | {"steps": steps} for cause, steps in mistakes.items()}
    cases |= {
        "reads version 1": good | {"thyma_compaction_plan": 2},
        "no compaction plan": {"steps": []},
        "not for ops": good | {"agent": "other"},
    }
    for cause, body in cases.items():
        response = apply(api, body)
        assert refusal(response) == (422, "invalid"), cause
        assert cause in response.json()["message"]
    assert api.export("ops") == before


def test_what_was_kept_comes_up_again_only_when_its_words_change(api, ids):
    edited = plan(api)
    for step in edited["steps"]:
        step["action"] = "keep"
    assert ok(apply(api, edited))["change"] is None
    assert plan(api)["steps"] == []
    api.edit({"id": ids[NET_45]}, text="Acme Corp payment terms are Net-60")
    assert [step["problem"] for step in plan(api)["steps"]] == ["conflict"]


def test_merging_reaches_bootstrapped_copies_and_keeps_private_memories_apart(api):
    api.learn_all("ops", [NET_30, NET_45])
    ok(api.post("agents/new/bootstrap", json={"source": "ops"}))
    api.learn("ops", "Acme Corp payment terms are Net-10", private=True)
    ok(apply(api, plan(api)))
    assert api.texts("new") == [NET_45]
    assert len(api.texts("ops")) == 2


def test_rules_conflict_only_in_the_same_situation(api):
    api.practice("ops", "Stripe answers 429", "wait 2 seconds and retry")
    api.practice("ops", "Stripe answers 500", "wait 9 seconds and retry")
    api.practice("ops", "Stripe answers 429", "wait 5 seconds and retry")
    ((problem, _, texts),) = outline(plan(api))
    assert (problem, ["429" in text for text in texts]) == ("conflict", [True, True])


def test_age_makes_temporary_and_unused_entries_outdated(api):
    temporary = api.learn("ops", "For now, deploys go through the old runner")
    unused, used = (api.learn("ops", text) for text in UNRELATED[:2])
    pinned = api.learn("ops", UNRELATED[2], pinned=True)
    assert plan(api)["steps"] == []
    api.recall("ops", used["text"], limit=1)
    make_older(temporary, days=31)
    for memory in (unused, used, pinned):
        make_older(memory, days=200)
    assert [texts for _, _, texts in outline(plan(api))] == [[temporary["text"]], [unused["text"]]]


@given(st.dates(date(1990, 1, 1), date(2090, 1, 1)))
def test_an_end_date_is_read_however_it_is_spelt(day):
    for spelt in (f"{day}", f"{day:%B %-d, %Y}", f"{day:%-d %b %Y}", f"{day:%A, %-d %B %Y}"):
        assert last_day_of(f"The freeze lasts until {spelt}.") == day
        assert last_day_of(f"The API version is {spelt}.") is None
    assert last_day_of(f"Valid through {day:%B %Y}") >= day
    assert last_day_of(f"until {day.year}-02-30") is None


def test_a_request_to_compact_is_done_when_a_plan_is_applied_or_empty(team, api, ids):
    def states():
        return [each.state for each in team.project.agents.get().requests.order_by("id")]

    ok(api.post("requests", json={"agent": "ops", "kind": "compact"}))
    proposed = plan(api)
    ok(api.post("agents/ops/compaction/apply?dry_run=true", json=proposed))
    assert "done" not in states()
    ok(apply(api, proposed))
    ok(api.post("requests", json={"agent": "ops", "kind": "compact"}))
    assert plan(api)["steps"] == []
    assert states() == ["done", "done"]


def test_the_plan_goes_through_a_file_however_it_was_saved(api, cli, ids):
    printed = cli.run("compact", "ops")
    assert "1 conflict, 1 duplicate, 1 likely outdated entry, 1 recurring" in printed.stderr
    file = cli.folder / "plan.json"
    file.write_text(printed.stdout.replace('"action": "merge"', '"action": "keep", "action": ""'))
    assert "has 'action' twice" in cli.fails("compact", "ops", "--apply", "plan.json")
    respaced = printed.stdout.replace("Acme Corp", "Acme\u00a0Corp")
    file.write_text(f"```json\n{respaced}```\n", encoding="utf-16", newline="\r\n")
    report = cli("compact", "ops", "--apply", "plan.json")
    assert "Accounted for 8 memories: 6 kept, 2 replaced, 0 deleted." in report
    assert f"{ids[NET_30]}  → {ids[NET_45]}" in report
    assert len(api.texts("ops")) == len(ids) - 2


@pytest.mark.parametrize(
    "words",
    [
        ["learn", "ops", 'Acme\'s $PLAN `terms` are "Net-%d"!'],
        ["learn", "ops", "Acme terms:\n\tNet-%d"],
        ["practice", "ops", "--private", "--when", "Acme is late", "--then", "wait %d days"],
    ],
)
def test_the_command_in_a_writes_reply_works_as_printed(team, api, cli, words):
    old = cli.json(*words[:-1], words[-1] % 30)
    reply = cli(*words[:-1], words[-1] % 45, "--project", team.project.name)
    _, *command = shlex.split(reply.partition("To replace it: ")[2].splitlines()[0])
    cli(*command, THYMA_PROJECT="another")
    (left,) = api.export("ops")
    assert "45" in left["text"]
    assert api.open(old)["id"] == left["id"]


def test_no_command_or_replacement_takes_a_fact_from_the_team(team, api):
    fact = api.learn("other", NET_30)
    ops = team.narrowed(agent="ops")
    for own in (ops.observe("ops", NET_45), ops.learn("ops", NET_45, private=True)):
        assert [each["command"] for each in own["similar"] if each["id"] == fact["id"]] == [None]
        refused = ops.post(f"memories/{fact['id']}/replace", json={"successor": own["id"]})
        assert refusal(refused) == (422, "invalid")


def test_a_users_correction_survives_whatever_was_written_after_it(api, web, check):
    body = {"agent": "ops", "wrong": "npm", "right": "bun"}
    correction = ok(api.post("corrections", json=body))["id"]
    rival = api.learn("ops", "Use npm instead of bun", tags=["js"])
    assert [(each["relation"], each["command"]) for each in rival["similar"]] == [
        ("conflict", None)
    ]
    check()
    assert [each["value"] for each in web.page("review").select("[name=survivor]")] == [correction]
    assert ok(apply(api, plan(api)))["replaced"] == {rival["id"]: correction}
    assert [each["right"] for each in ok(api.get("corrections"))["corrections"]] == ["bun"]
