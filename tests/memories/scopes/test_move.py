from tests.support.clients import ok, refusal
from tests.support.reporting import capture
from tests.support.storage import tables_containing

LESSON = "Pin every GitHub action to a commit"


def move(client, memory, to):
    return client.post(f"memories/{memory['id']}/move", json={"to": to})


def test_the_old_id_opens_the_moved_memory_and_one_undo_brings_it_back(api, second, cli):
    old = api.learn("ops", LESSON, tags=["ci"], cues=["add a workflow"])
    said = cli("move", old["id"], "--to", "conventions")
    assert "project include conventions" in said
    moved = api.open(old)
    assert (moved["origin"], moved["tags"], moved["cues"]) == ("conventions", ["ci"], old["cues"])
    assert second.open(old)["id"] == moved["id"]
    assert cli.run("open", old["id"]).stderr == f"{old['id']} is now {moved['id']}.\n"
    assert (api.texts("ops"), second.texts("ops")) == ([], [LESSON])

    undone = api.undo(change=said.partition("thyma undo ")[2].split()[0])
    assert (api.texts("ops"), second.texts("ops")) == ([LESSON], [])
    assert api.open(old)["id"] == old["id"]
    api.undo(change=undone["change"])
    assert (api.texts("ops"), second.texts("ops")) == ([], [LESSON])


def test_a_move_keeps_feedback_and_a_corrections_cues(api, second):
    fact = api.learn("ops", LESSON)
    for verdict in ("wrong", "irrelevant"):
        body = {"verdict": verdict, "task": "cut a release", "agent": "qa"}
        ok(api.post(f"memories/{fact['id']}/feedback", json=body))
    moved = second.open(ok(move(api, fact, "conventions")))
    assert (moved["disputes"], moved["irrelevant_for"]) == (
        ["qa: cut a release"],
        ["cut a release"],
    )

    rule = ok(api.post("corrections", json={"wrong": "npm", "cues": ["add a dependency"]}))
    assert second.open(ok(move(api, rule, "conventions")))["cues"] == ["add a dependency"]


def test_every_earlier_id_follows_moves_and_replacements(api, second):
    first = api.learn("ops", "Pin actions")
    old = api.learn("ops", LESSON, replaces=first["id"])
    mine = ok(move(api, old, "@me"))
    ok(move(api, old, "conventions"))
    latest = second.learn("ops", "Pin actions and images", replaces=mine["id"])
    assert {api.open(each)["id"] for each in (first, old, mine)} == {latest["id"]}


def test_a_teammate_follows_the_id_only_once_the_project_is_included(team, api, second):
    old = api.learn("ops", LESSON)
    second.edit(ok(move(api, old, "conventions")), text="Only for its readers")
    teammate = team.member()
    assert (teammate.open(old)["status"], teammate.open(old)["text"]) == ("trashed", LESSON)
    ok(api.put("includes/conventions"))
    assert teammate.open(old)["text"] == "Only for its readers"
    assert refusal(teammate.delete(f"memories/{old['id']}")) == (403, "other_project")


def test_what_cannot_be_moved_stays(team, api, second):
    fact, teammate = api.learn("ops", LESSON), team.member()
    assert refusal(move(teammate, fact, second.project_id)) == (404, "project_not_found")
    assert refusal(move(team.narrowed(), fact, "conventions")) == (404, "project_not_found")
    assert refusal(move(api, fact, team.project.name)) == (422, "invalid")
    theirs = teammate.learn("eu", "A private fact", private=True)
    assert refusal(move(api, theirs, "conventions"))[0] == 403
    assert refusal(move(api, capture(api, "make dist"), "conventions")) == (422, "invalid")
    assert move(api, api.learn("ops", "Likes tea", user_id="c-17"), "@me").is_client_error
    second.project.licences.all().delete()
    assert refusal(move(api, fact, "conventions")) == (402, "pro_required")
    assert "to conventions needs Thyma Pro" in move(api, fact, "conventions").json()["message"]
    assert api.open(fact)["status"] == "live"
    assert not second.project.memories.exists()


def test_a_private_memory_stays_private(team, api, second):
    moved = ok(move(api, api.learn("ops", LESSON, private=True), "conventions"))
    assert second.open(moved)["private"]


def test_a_purge_erases_what_the_move_left_behind(api, second):
    old = api.learn("ops", "The gate code is quillon-marmot")
    moved = ok(move(api, old, "conventions"))
    purged = ok(second.post(f"memories/{moved['id']}/purge", json={}))
    assert set(purged["ids"]) == {old["id"], moved["id"]}
    assert tables_containing("quillon-marmot") == []


def test_the_cli_purges_a_moved_memory_by_its_old_id(api, second, cli):
    old = api.learn("ops", "The gate code is quillon-beaver")
    ok(move(api, old, "conventions"))
    assert len(cli.json("purge", old["id"], "--yes")["ids"]) == 2
    assert tables_containing("quillon-beaver") == []


def test_the_dashboard_undoes_both_sides(api, second, web):
    moved = ok(move(api, api.learn("ops", LESSON), "conventions"))
    web.act(f"changes/{moved['change']}/undo")
    assert (api.texts("ops"), second.texts("ops")) == ([LESSON], [])
