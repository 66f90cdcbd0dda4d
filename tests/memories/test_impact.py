"""The report: each figure counts what happened, and only what the caller may know."""

from datetime import timedelta

import pytest
from django.db.models import F

from memories.models import BriefingLog, Change, Serving
from projects.models import Project
from tests.support.clients import ok, refusal
from tests.support.reporting import capture, correct, fail, key, report
from tests.support.scenes import included_project_id
from tests.thyma_web.api.routes import ROUTES
from thyma_web.operations.expiry import delete_expired

TERMS = "Acme Corp payment terms are Net-30"
TASK = "check Acme Corp payment terms"
FILE = {"agent": "ops", "machine": "laptop", "worktree": "/repo", "path": "/repo/AGENTS.md"}


def read(api, **query):
    return ok(api.get("report", params=query))


def ids(found, name):
    return [each["id"] for each in found["memories"][name]["memories"]]


def test_briefings_and_their_tokens_are_counted_for_the_project_each_agent_and_each_day(api):
    fact, unused = api.learn("billing", TERMS), api.learn("billing", "Deploys freeze on Fridays")
    own, other = (api.context(name, TASK)["prompt_block"] for name in ("billing", "Support"))
    assert not api.context("billing", "plan a birthday party")["has_context"]
    # It read before it was an agent, and under another spelling.
    ok(api.post("agents", json={"name": "support"}))

    found = read(api)
    tokens = [round(len(block.encode()) / 3.5) for block in (own, other)]
    assert (found["briefings"], found["empty_briefings"], found["served"]) == (3, 1, 2)
    assert found["tokens"] == found["days"][-1]["tokens"] == sum(tokens)
    assert [day["briefings"] for day in found["days"]] == [0] * 14 + [3]
    assert [(a["agent"], a["briefings"], a["crossed"]) for a in found["agents"]] == [
        ("support", 1, 1),
        ("billing", 2, 0),
    ]
    [crossed] = found["memories"]["crossed"]["memories"]
    assert (crossed["id"], crossed["agent"], crossed["readers"]) == (
        fact["id"],
        "billing",
        ["support"],
    )
    assert (ids(found, "most_used"), ids(found, "never_used")) == ([fact["id"]], [unused["id"]])
    of_one = read(api, agent="support")
    assert (of_one["briefings"], of_one["tokens"], ids(of_one, "never_used")) == (1, tokens[1], [])


def test_a_period_leaves_out_what_is_older_and_ends_with_the_log(team, api):
    api.learn("billing", TERMS)
    api.context("billing", TASK)
    log = BriefingLog.objects.filter(project=team.project)
    log.update(created_at=F("created_at") - timedelta(days=20))
    Serving.objects.filter(briefing__in=log).update(served_at=log.get().created_at)
    assert [read(api, since=since)["served"] for since in ("14d", "3w", "5y")] == [0, 1, 1]
    assert ids(read(api), "never_used") == []
    assert len(read(api, since="5y")["days"]) == 91
    assert refusal(api.get("report", params={"since": "May"})) == (422, "invalid")
    assert refusal(api.get("report", params={"agent": "nobody"})) == (404, "agent_not_found")
    log.update(created_at=F("created_at") - timedelta(days=71))
    delete_expired()
    assert not log.exists()


def test_a_lesson_crosses_to_another_person_but_an_entry_of_a_file_is_no_lesson(team, api):
    fact, member = api.learn("billing", TERMS), team.member()
    entry = {"line": 1, "title": "Refunds", "when": "refunding", "text": "Refunds need a receipt"}
    moving = {"agent": "billing", "path": "/repo/AGENTS.md", "fingerprint": "f" * 64}
    entries = [entry | {"original": entry["text"]}]
    [moved] = ok(api.post("files/entries", json=moving | {"entries": entries}))["ids"]
    assert moved in member.context("theirs", "refunds need a receipt")["memory_ids"]
    api.context("support", TASK)
    assert (ids(read(api), "crossed"), ids(read(api), "crossed_people")) == ([fact["id"]], [])
    member.context("billing", TASK)
    assert ids(read(api), "crossed_people") == [fact["id"]]


def test_a_memory_that_an_agent_opens_is_used_and_one_that_a_person_opens_is_not(api, cli):
    fact = api.learn("ops", TERMS)
    cli("open", fact["id"])
    cli("edit", fact["id"], "Net-45", THYMA_AGENT="ops")
    assert ids(read(api), "never_used") == [fact["id"]]
    cli("open", fact["id"], THYMA_AGENT="ops")
    assert (ids(read(api), "never_used"), read(api)["served"]) == ([], 1)
    cli("open", fact["id"], THYMA_AGENT="has-only-read")
    assert {each["agent"] for each in read(api)["agents"]} == {"ops", "has-only-read"}


def test_an_agent_keeps_its_first_reads_through_a_rename_and_a_merge(api):
    def figures():
        return {a["agent"]: (a["briefings"], a["crossed"]) for a in read(api)["agents"]}

    api.learn("billing", TERMS)
    for name in ("Newcomer", "second", "third"):
        api.context(name, TASK)
        ok(api.post("agents", json={"name": name.lower()}))
    ok(api.patch("agents/newcomer", json={"name": "support"}))
    assert figures() == {"support": (1, 1), "second": (1, 1), "third": (1, 1)}
    ok(api.patch("agents/second", json={"merge_into": "support"}))
    # A lesson has not crossed from an agent to itself.
    ok(api.patch("agents/billing", json={"merge_into": "third"}))
    assert figures() == {"support": (2, 1), "third": (1, 0)}


def test_a_warning_serves_its_memory_in_the_session_that_has_ended_since(team, api):
    correction = correct(api, "npm", "bun", agent="lead")
    session = api.learn("ops", TERMS)["session"]
    ok(api.post("agents/ops/close", json={"title": "Done"}))
    api.headers["Thyma-Agent"] = "ops"
    warning = {"source": "corrections", "name": correction["id"], "denied": False, "size": 70}
    report(api, "warning", days_ago=0.001, **warning)
    found = read(api)
    assert (found["briefings"], found["warnings"], found["tokens"]) == (0, 1, 20)
    assert ids(found, "crossed") == ids(found, "most_used") == [correction["id"]]
    assert [each["id"] for each in ok(api.get("agents/ops/sessions"))["sessions"]] == [session]


def test_a_seeded_note_is_not_listed_as_never_used(api):
    fact = api.learn("ops", TERMS)
    seeding = ROUTES["POST /projects/{project}/seed"].body
    assert ok(api.post("seed", json=seeding))["change"]
    assert ids(read(api), "never_used") == [fact["id"]]


def test_feedback_counts_once_for_twins_and_not_after_an_undo(api):
    fact, _ = api.learn("billing", TERMS), api.learn("support", TERMS)
    for verdict, agent in [("helped", "a"), ("helped", "b"), ("wrong", "b"), ("irrelevant", "b")]:
        body = {"verdict": verdict, "agent": agent}
        last = ok(api.post(f"memories/{fact['id']}/feedback", json=body))
    api.undo(change=last["change"])
    found = read(api)
    assert found["feedback"] == {"helped": 2, "irrelevant": 0, "wrong": 1}
    assert ids(found, "helped") == [fact["id"]]
    assert fact["id"] in ids(found, "disputed")
    assert read(api, agent="a")["feedback"] == {"helped": 1, "irrelevant": 0, "wrong": 0}


def test_feedback_that_is_said_again_counts_once_a_day(api):
    path = f"memories/{api.learn('billing', TERMS)['id']}/feedback"
    for agent in [None, None, None, "support", "support"]:
        ok(api.post(path, json={"verdict": "helped", "agent": agent}))
    assert read(api)["feedback"]["helped"] == 2
    changes = Change.objects.filter(revisions__memory__public_id=path.split("/")[1])
    changes.update(created_at=F("created_at") - timedelta(days=1))
    ok(api.post(path, json={"verdict": "helped"}))
    assert read(api)["feedback"]["helped"] == 3


def test_a_failure_did_not_recur_only_if_it_was_solved_and_has_not_failed_since(api):
    fixed, again, _, retired = (capture(api, f"make {each}", days_ago=2) for each in "abcd")
    fail(api, "make a", days_ago=1.9)
    report(api, "fix", key=key("make a"), fix="make a -j1", fix_key="f", days_ago=1)
    report(api, "success", key=key("make b"), days_ago=1)
    fail(api, "make b")
    ok(api.post(f"failures/{retired['id']}/retire"))
    found = read(api)
    assert (ids(found, "not_recurred"), ids(found, "recurred")) == ([fixed["id"]], [again["id"]])


def test_tokens_saved_add_up_over_tidies_and_count_only_what_was_loaded(api):
    pointers = {api.learn("ops", TERMS)["id"]: 1}

    def saved(size, was=None, **fields):
        body = FILE | {"bytes": size, "lines": 9, "tracked": True, "pointers": pointers}
        tidy = {"event": "tidy", "before": {"bytes": was, "lines": 9}} if was else {}
        ok(api.post("files/reports", json=body | tidy | fields))
        return read(api)["tokens_saved"]

    limit = {"tool": "codex", "unit": "bytes", "used": 8000, "maximum": 4000}
    assert saved(3000, 1, before={"bytes": 8000, "lines": 9, "limits": [limit]}) == 286
    assert saved(3900) == 286
    assert saved(3100, 3900) == 514
    assert saved(3000, 3400, worktree="/second", path="/second/AGENTS.md") == 514
    assert saved(8000, pointers={}) == 114


@pytest.fixture
def private_use(api):
    secret = api.learn("billing", TERMS, private=True)
    api.learn("billing", "Acme Corp payment terms bore me", personal=True)
    api.learn("billing", "Acme Corp payment terms were waived", user_id="c-17")
    api.learn("billing", "Never served", private=True)
    assert len(api.context("billing", TASK)["memory_ids"]) == 2
    assert len(api.context("billing", TASK, user_id="c-17")["memory_ids"]) == 2
    for verdict in ("helped", "wrong"):
        ok(api.post(f"memories/{secret['id']}/feedback", json={"verdict": verdict}))
    report(api, "warning", source="memories", name=secret["id"], denied=False)
    return secret


def test_no_figure_counts_or_names_a_memory_that_the_caller_may_not_read(team, api, private_use):
    assert (read(api)["served"], read(api)["warnings"]) == (3, 1)
    assert "waived" not in api.get("report").text
    found = read(team.member())
    assert (found["served"], found["warnings"], sum(found["feedback"].values())) == (0, 0, 0)
    assert {each["count"] for each in found["memories"].values()} == {0}


def test_the_pages_show_a_member_nothing_private(team, api, visit, private_use):
    session = f"agents/billing/sessions/{private_use['session']}"
    assert "bore me" in visit(team.user).text(session)
    member = visit(team.add_user("member"))
    for page in (session, "impact/", "impact/most_used", "agents/billing/impact/never_used"):
        for private in ("Net-30", "bore me", "Never served", private_use["id"]):
            assert private not in member.get(page).text


def test_a_bound_token_gets_only_its_own_agent(team, api):
    api.learn("billing", TERMS)
    api.context("billing", TASK)
    bound = team.narrowed(agent="other")
    assert (read(bound)["agent"], read(bound)["briefings"]) == ("other", 0)
    assert refusal(bound.get("report", params={"agent": "billing"})) == (403, "wrong_agent")
    assert refusal(team.narrowed(user_id="c-17").get("report"))[0] == 403


def test_an_included_memory_counts_for_the_project_that_was_served_it(team, api):
    other = f"/projects/{included_project_id(api)}"
    Project.objects.get(public_id=other.rpartition("/")[2]).licences.create(source="admin")
    fact = ok(api.post(f"{other}/memories", json={"agent": "a", "type": "semantic", "text": TERMS}))
    assert fact["id"] in api.context("billing", TASK)["memory_ids"]
    assert ids(read(api), "crossed") == [fact["id"]]
    theirs = api.get(f"{other}/report")
    assert (ok(theirs)["briefings"], ok(theirs)["served"]) == (0, 0)
    assert fact["id"] not in theirs.text


def test_the_command_prints_the_figures_and_the_memories_behind_them(api, cli):
    assert "0, of which 0 added nothing" in cli("report")
    fact = api.learn("billing", TERMS + " \x1b[2J")
    api.context("support", TASK)
    printed = cli("report", "--since", "1d")
    assert f"{fact['id']}  {TERMS} \\x1b[2J  billing → support, 1 time" in printed
    names = {"served", "tokens", "feedback", "warnings", "denials", "memories"}
    assert names <= cli.json("report").keys()
    assert "such as 90d" in cli.fails("report", "--since", "May", exit_code=2)
