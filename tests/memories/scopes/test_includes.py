import pytest

from projects.includes import MAX_INCLUDED
from tests.support.clients import ok, refusal
from tests.support.reporting import capture, record
from thyma.shared.text.prompt_block import PRECEDENCE

CONVENTION = "Database migrations must be reversible"
TASK = "write reversible database migrations"


def served(client, task=TASK, **fields):
    return client.context("ops", task, **fields)["memory_ids"]


def test_shared_memories_are_served_labelled_and_read_only_until_excluded(team, api, second, cli):
    rule = second.learn("architect", CONVENTION)
    teammate = team.member()
    assert served(teammate) == []
    assert "Includes conventions" in cli("project", "include", "conventions")

    assert "from conventions] " + CONVENTION in teammate.context("ops", TASK)["prompt_block"]
    assert [m["origin"] for m in teammate.recall("ops", "migrations")] == ["conventions"]
    assert "from conventions" in cli("open", rule["id"], THYMA_TOKEN=teammate.token)
    path = f"memories/{rule['id']}"
    replacing = {"agent": "ops", "type": "semantic", "text": "No", "replaces": rule["id"]}
    for attempt in (
        api.patch(path, json={"pinned": True}),
        api.delete(path),
        api.get(f"{path}/history"),
        api.post(f"{path}/purge", json={}),
        api.post(f"{path}/feedback", json={"verdict": "wrong"}),
        api.post(f"{path}/move", json={"to": "@me"}),
        api.post("memories", json=replacing),
    ):
        assert refusal(attempt) == (403, "other_project")

    cli("project", "exclude", "conventions")
    assert served(teammate) == []
    assert refusal(teammate.get(path)) == (404, "memory_not_found")


def test_only_facts_rules_notes_and_corrections_cross(api, second):
    second.observe("ops", CONVENTION, pinned=True)
    second.learn("ops", CONVENTION, private=True, pinned=True)
    second.learn("ops", CONVENTION, user_id="c-17", pinned=True)
    capture(second, "make migrations")
    record(second, "migrations", "true")
    note = second.note("ops", "Migrations", CONVENTION)
    ok(second.post("agents/other/bootstrap", json={"source": "ops"}))
    ok(api.put("includes/conventions"))
    assert served(api, user_id="c-17") == [note["id"]]
    assert [each["id"] for each in ok(api.get("sync"))["memories"]] == [note["id"]]


def test_it_does_not_chain(team, api, second):
    third = ok(api.post("/projects", json={"name": "third"}))
    fact = second.learn("ops", CONVENTION)
    ok(api.put("includes/conventions"))
    ok(api.put(f"/projects/third/includes/{team.project.public_id}"))
    assert served(api) == [fact["id"]]
    asked = {"agent": "ops", "task": TASK}
    assert ok(api.post(f"/projects/{third['id']}/context", json=asked))["memory_ids"] == []


@pytest.mark.parametrize("role", [None, "viewer", "member"])
def test_it_needs_an_owner_of_both(team, api, new_team, role):
    other = new_team()
    if role:
        other.project.memberships.create(user=team.user, role=role)
    ours, theirs = team.project.public_id, other.project.public_id
    assert api.put(f"includes/{theirs}").status_code == (403 if role else 404)
    assert api.put(f"/projects/{theirs}/includes/{ours}").status_code == (403 if role else 404)
    assert ok(api.get("includes")) == {"includes": [], "included_by": []}


def test_an_owner_of_either_side_ends_it_and_both_audit_logs_say_so(team, api, second, visit, web):
    second.learn("ops", CONVENTION)
    web.act("settings/includes", other=second.project_id)
    assert served(api)
    theirs = team.add_user("viewer")
    team.project.memberships.filter(user=theirs).delete()
    second.project.memberships.create(user=theirs, role="owner")
    page, there = visit(theirs), f"/p/{second.project_id}/settings"
    assert team.project.name in page.text(f"{there}/includes")
    page.act(f"{there}/includes/{team.project.public_id}/end")
    assert served(api) == []
    for log in (web.text("settings/audit"), page.text(f"{there}/audit")):
        assert "included conventions" in log
        assert "ended the include of conventions" in log


def test_itself_personal_memories_and_too_many_are_refused(team, api):
    assert refusal(api.put(f"includes/{team.project.name}")) == (422, "invalid")
    assert refusal(api.put("includes/@me")) == (404, "project_not_found")
    assert api.put(f"/projects/@me/includes/{team.project.name}").status_code == 403
    for number in range(MAX_INCLUDED + 1):
        ok(api.post("/projects", json={"name": f"p{number}"}))
        assert api.put(f"includes/p{number}").is_success == (number < MAX_INCLUDED)


def test_on_a_conflict_the_nearer_scope_comes_first_and_the_briefing_says_so(api, second):
    ok(api.put("includes/conventions"))
    far = second.learn("ops", "The maximum line length is 80 characters")
    middle = api.learn("ops", "The maximum line length is 120 characters", personal=True)
    task = "is the maximum line length 80 characters"
    assert served(api, task) == [middle["id"], far["id"]]
    near = api.learn("ops", "The maximum line length is 100 characters")
    assert served(api, task, limit=1) == [near["id"]]
    block = api.context("ops", task)["prompt_block"]
    assert PRECEDENCE in block
    assert block.index("100 char") < block.index("120 char") < block.index("80 char")
    assert block.count(f"conflicts with {near['id']}, which comes first") == 2


def test_the_same_text_is_served_once_from_the_nearest_scope(api, second):
    ok(api.put("includes/conventions"))
    second.learn("ops", CONVENTION)
    near = api.learn("other", CONVENTION)
    reply = api.context("ops", TASK)
    assert reply["memory_ids"] == [near["id"]]
    assert PRECEDENCE not in reply["prompt_block"]


def test_a_nearer_correction_overrules_a_farther_one_in_the_guard(api, second):
    def in_force():
        rows = ok(api.get("experience"))["corrections"]
        return [(each["right"], each["personal"], each["origin"]) for each in rows]

    ok(api.put("includes/conventions"))
    ok(second.post("corrections", json={"wrong": "npm", "right": "yarn"}))
    assert in_force() == [("yarn", False, "conventions")]
    ok(api.post("corrections", json={"wrong": "npm", "right": "bun", "personal": True}))
    assert in_force() == [("bun", True, None)]
    ok(api.post("corrections", json={"wrong": "bun", "right": "npm"}))
    assert in_force() == [("npm", False, None)]


def test_the_other_teams_branches_and_tasks_do_not_cross(api, second):
    checkout = {"commit": "a" * 40, "branch": "quillon-merger"}
    memory = second.learn("lead", "Services log in JSON", checkout=checkout)
    dispute = {"verdict": "wrong", "task": "prepare the quillon merger"}
    ok(second.post(f"memories/{memory['id']}/feedback", json=dispute))
    assert str(second.open(memory)).count("quillon") == 2
    ok(api.put("includes/conventions"))

    [recalled], [synced] = api.recall("ops", "log JSON"), ok(api.get("sync"))["memories"]
    opened = api.open(memory)
    assert "quillon" not in str([recalled, synced, opened, api.context("ops", "log in JSON")])
    assert recalled["disputed"]
    assert synced["disputes"] == opened["disputes"] == ["someone in conventions"]
