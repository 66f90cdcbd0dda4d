import json

import pytest

from projects.models import AuditEvent, LicenceSource
from tests.support.clients import ok, refusal
from tests.support.storage import tables_containing
from tests.thyma.mcp.test_mcp import call

PREFERENCE = "Write commit messages in the imperative mood"


def test_the_person_opens_edits_deletes_and_restores_it_from_any_project(api, second):
    mine = api.learn("ops", PREFERENCE, personal=True, private=True)
    assert (mine["personal"], mine["private"]) == (True, False)
    assert second.edit(mine, text="Use the imperative mood")["personal"]
    assert len(ok(api.get(f"memories/{mine['id']}/history"))["revisions"]) == 2
    assert ok(second.delete(f"memories/{mine['id']}"))["memories"][0]["status"] == "trashed"
    ok(api.post(f"memories/{mine['id']}/restore"))
    newer = second.learn("other", "Use the past tense", replaces=mine["id"])
    assert newer["personal"]
    assert api.open(mine)["id"] == newer["id"]
    assert ok(api.post(f"memories/{newer['id']}/purge", json={}))["ids"] == [
        mine["id"],
        newer["id"],
    ]


def test_it_cannot_replace_the_teams_memory_or_be_an_end_users(api):
    shared = api.learn("ops", "The team's fact")
    body = {"agent": "ops", "type": "semantic", "text": PREFERENCE, "personal": True}
    assert "thyma move" in api.post("memories", json=body | {"replaces": shared["id"]}).text
    assert refusal(api.post("memories", json=body | {"user_id": "c-17"})) == (422, "invalid")
    assert api.open(shared)["status"] == "live"


def test_it_needs_pro_and_a_writing_role_where_it_is_written(team, api, second):
    body = {"agent": "ops", "type": "semantic", "text": PREFERENCE, "personal": True}
    assert refusal(team.member("viewer").post("memories", json=body)) == (403, "read_only")
    team.downgrade()
    assert refusal(api.post("memories", json=body)) == (402, "pro_required")
    assert refusal(api.post("memories/batch", json={"memories": [body]})) == (402, "pro_required")
    mine = ok(second.post("memories", json=body | {"pinned": True}))
    assert api.context("ops", "anything")["memory_ids"] == [mine["id"]]

    second.project.licences.filter(source=LicenceSource.ADMIN).delete()
    assert refusal(api.post("/projects/@me/memories", json=body)) == (402, "pro_required")
    ok(api.delete(f"memories/{mine['id']}"))


@pytest.mark.parametrize("scope", [{}, {"agent": "ops"}, {"read_only": True}, {"user_id": "c-17"}])
def test_a_token_that_could_be_a_services_does_not_reach_it(team, api, scope):
    mine = api.learn("ops", PREFERENCE, personal=True, pinned=True)
    service = team.narrowed(**scope)
    assert service.context("ops", PREFERENCE)["memory_ids"] == []
    assert refusal(service.get(f"memories/{mine['id']}")) == (404, "memory_not_found")
    assert refusal(service.get("/projects/@me/memories")) == (403, "no_personal_access")
    wider = {"project": team.project.public_id, "with_personal": True} | scope
    assert service.post("/tokens", json=wider).status_code in (403, 422)
    tools = team.narrowed(with_personal=True)
    assert tools.context("ops", PREFERENCE)["memory_ids"] == [mine["id"]]
    assert tools.context("ops", PREFERENCE, user_id="c-17")["memory_ids"] == []


def test_a_mixed_batch_is_stored_and_undone_whole(api):
    def fact(text, **fields):
        return {"agent": "ops", "type": "semantic", "text": text, **fields}

    batch = [fact("First"), fact(PREFERENCE, personal=True), fact("Third")]
    failed = api.post("memories/batch", json={"memories": [*batch, fact(" ", personal=True)]})
    assert "memories[3]" in failed.json()["message"]
    assert ok(api.get("memories"))["count"] == 0

    written = ok(api.post("memories/batch", json={"memories": batch}))
    stored = [api.open({"id": each}) for each in written["ids"]]
    assert [(m["text"], m["personal"]) for m in stored] == [
        (each["text"], "personal" in each) for each in batch
    ]
    undone = api.undo()
    assert sorted(undone["ids"]) == sorted(written["ids"])
    api.undo(change=undone["change"])
    assert {api.open(each)["status"] for each in stored} == {"live"}


def test_undo_takes_the_latest_change_of_either_scope_and_a_session_takes_both(api):
    shared = api.learn("ops", "The team's fact")
    mine = api.learn("ops", PREFERENCE, personal=True)
    assert api.undo()["ids"] == [mine["id"]]
    other = api.learn("ops", "Another preference", personal=True)
    assert set(api.undo(session=shared["session"])["ids"]) == {shared["id"], other["id"]}


def test_my_memories_lists_edits_and_exports(team, api, web, visit):
    mine = api.learn("ops", PREFERENCE, personal=True)
    api.learn("ops", "The team's fact")
    link = web.page("").find("a", href="/p/@me/memories")["href"]
    assert PREFERENCE in web.text(link)
    assert "The team's fact" not in web.text(link)
    web.act(f"/m/{mine['id']}/edit", text="Use the imperative mood", version="1")
    exported = web.get("/p/@me/memories/export").text
    assert json.loads(exported)["text"] == "Use the imperative mood"

    owner = visit(team.add_user("owner"))
    assert "No memories yet" in owner.text(link)
    assert owner.get(f"/m/{mine['id']}").status_code == 404
    assert owner.get(f"/p/{team.user.personal_project.public_id}/memories").status_code == 404


def test_its_export_imports_as_personal_and_never_into_a_team(team, api, cli):
    api.learn("ops", PREFERENCE, personal=True)
    (cli.folder / "mine.jsonl").write_text(api.get("/projects/@me/export").text)
    done = cli.run("import", "mine.jsonl", exit_code=1)
    assert "--project @me" in done.stdout + done.stderr
    cli("export", "--all", "--markdown", "mine", "--project", "@me")
    done = cli.run("import", "mine/ops/facts.md", "--agent", "ops", exit_code=1)
    assert "--project @me" in done.stdout + done.stderr
    assert ok(api.get("memories"))["count"] == 0
    other = team.member()
    cli("import", "mine.jsonl", "--project", "@me", THYMA_TOKEN=other.token)
    assert [m["text"] for m in ok(other.get("/projects/@me/memories"))["memories"]] == [PREFERENCE]


def test_an_admin_learns_nothing_of_it(team, api, visit):
    events = AuditEvent.objects.count()
    mine = api.learn("diarist", PREFERENCE, personal=True)
    ok(api.post(f"memories/{mine['id']}/purge", json={}))
    assert AuditEvent.objects.count() == events
    team.user.is_superuser = True
    team.user.save()
    hidden = team.user.personal_project
    assert hidden.public_id not in api.get("/admin/projects").text
    assert api.get(f"/admin/projects/{hidden.public_id}").status_code == 404
    found = visit(team.user).page("/admin/projects/project/", q=hidden.public_id)
    assert hidden.name not in found.get_text()


def test_the_cli_and_mcp_save_it(api, cli):
    assert "Saved personal episode" in cli("observe", "ops", "A surprise", "--personal")
    saved = call(api, "learn", agent="ops", project=api.project_id, text=PREFERENCE, personal=True)
    assert "personal" in cli("open", saved["id"])
    assert call(api, "open", project=api.project_id, id=saved["id"])["personal"]
    assert call(api, "recall", project=api.project_id, query=PREFERENCE)["memories"][0]["personal"]
    assert ok(api.get("/projects/@me/memories"))["count"] == 2
    assert ok(api.get("memories"))["count"] == 0


def test_any_of_the_persons_agents_is_served_it_in_any_project(team, api, second):
    mine = api.observe("ops", PREFERENCE, personal=True)
    reply = second.context("codex", "write commit messages")
    assert f"personal] {PREFERENCE}" in reply["prompt_block"]
    assert [m["id"] for m in second.recall("codex", "commit messages")] == [mine["id"]]
    assert team.member("owner").context("ops", "write commit messages")["memory_ids"] == []
    feedback = ok(second.post(f"memories/{mine['id']}/feedback", json={"verdict": "helped"}))
    assert api.undo()["undone"] == [feedback["change"]]


def test_feedback_on_it_holds_in_every_project_and_only_the_person_sees_it(team, api, second, web):
    mine = api.learn("ops", PREFERENCE, personal=True)

    def say(verdict, task):
        ok(second.post(f"memories/{mine['id']}/feedback", json={"verdict": verdict, "task": task}))

    say("helped", "squash the quillon branch")
    assert api.context("ops", "squash the quillon branch")["memory_ids"] == [mine["id"]]
    assert api.context("ops", "lint commit messages")["memory_ids"] == [mine["id"]]
    say("irrelevant", "lint commit messages")
    assert api.context("ops", "lint commit messages")["memory_ids"] == []
    say("wrong", "")
    assert "disputed" in api.context("ops", "squash the quillon branch")["prompt_block"]
    assert PREFERENCE in web.text("/p/@me/review")
    assert PREFERENCE not in web.text("review")
    assert ok(second.get("changes"))["changes"] == ok(api.get("changes"))["changes"] == []


def test_only_its_person_reads_what_a_report_quotes_from_a_personal_file(team, api, web):
    member, text = team.member(), "Sign each commit as Quillonward"
    mine = member.learn("ops", text, personal=True)
    entry = {"path": "/home/m/.claude/CLAUDE.md", "line": 201, "excerpt": text, "tool": "codex"}
    report = {"agent": "ops", "machine": "laptop", "path": entry["path"], "private": True}
    ok(member.post("files/reports", json=report | {"bytes": 9, "lines": 201, "unloaded": [entry]}))

    assert ok(member.get("files"))["files"][0]["unloaded"] == [entry]
    [seen] = ok(api.get("files"))["files"]
    assert (seen["unloaded_count"], seen["unloaded"]) == (1, [])
    page = web.page("agents/ops/files").get_text()
    assert "1 never loaded" in page
    assert text not in page

    ok(member.post(f"memories/{mine['id']}/purge", json={}))
    assert tables_containing("Quillonward") == []
