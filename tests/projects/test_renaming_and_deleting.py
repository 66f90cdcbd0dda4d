from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from django.apps import apps
from django.db import connection, transaction
from django.db.models import CASCADE, DO_NOTHING, SET_NULL
from playwright.sync_api import expect

from memories.models import Memory
from memories.search import backfill
from memories.upkeep import checking
from projects.access import Caller, access_project
from projects.cascade import delete_cascading
from projects.models import AuditEvent, Project
from projects.pairing import start_pairing
from tests.inbox.mail import ask
from tests.support.chromium import PHONE, assert_accessible
from tests.support.clients import Cli, ok, refusal, wait_for
from tests.support.reporting import correct, record
from tests.support.storage import row_counts, tables_containing
from tests.support.visitor import words
from tests.thyma_web.api.routes import FACT
from thyma.client.connection import locate
from thyma.offline.copy import LocalCopy
from thyma.offline.sync import Syncer
from thyma_web.workflows.project_deletion import delete_project


@pytest.fixture
def another(team, api):
    """Makes another project of the team's owner, and a client for it."""

    def make(name):
        made = ok(api.post("/projects", json={"name": name}))
        Project.objects.get(public_id=made["id"]).licences.create(source="admin")
        client = team.client(api.token)
        client.project_id = made["id"]
        return client

    return make


def test_a_renamed_project_answers_to_its_tokens_its_repository_and_its_old_name(team, api, cli):
    old, narrowed = team.project.name, team.narrowed(agent="ops")
    api.learn("ops", "Acme pays on Net-30 terms")
    cli("init", "--project", old)
    assert "It is now Big Shop" in cli("project", "rename", old, "Big Shop")
    for named in ("", old.upper(), "big shop"):
        shown = cli("recall", "ops", "Acme", THYMA_PROJECT=named, THYMA_TOKEN=narrowed.token)
        assert "Net-30" in shown
    assert team.project.audit_events.get(action="project.rename").details == {"was": old}


def test_a_new_project_takes_over_an_old_name_also_in_the_local_copy(
    team, api, another, tmp_path, monkeypatch
):
    old = team.project.name
    api.learn("ops", "Of the first")
    monkeypatch.setenv("THYMA_HOME", str(tmp_path))
    environment = {"THYMA_URL": team.url, "THYMA_TOKEN": api.token}

    def copied(project, *, sync=True):
        target = locate(tmp_path, environment | {"THYMA_PROJECT": project})
        if sync:
            Syncer().sync(target.connect(), [])
        return LocalCopy.find(target).shared.path.read_text()

    ok(api.patch(f"/projects/{old}", json={"name": "archive"}))
    assert "Of the first" in copied(old)
    another(old).learn("ops", "Of the second")
    assert "Of the second" in copied(old)
    assert "Of the second" not in copied(team.project.public_id, sync=False)
    taken = api.patch("/projects/archive", json={"name": old.upper()})
    assert refusal(taken) == (409, "name_taken")


def test_only_an_owner_in_person_renames_or_deletes(team, api):
    path, confirmed = f"/projects/{team.project.public_id}", {"confirm": team.project.name}
    for client in (team.member(), team.narrowed()):
        assert client.patch(path, json={"name": "mine"}).status_code == 403
        assert client.post("delete", json=confirmed).status_code == 403
    assert api.post("/projects/@me/delete", json={"confirm": "My memories"}).status_code == 403
    assert refusal(api.post("delete", json={})) == (422, "not_confirmed")
    assert ok(api.post("delete", json=confirmed | {"dry_run": True}))["members"] == 2
    ok(api.post("delete", json=confirmed))
    assert refusal(api.get(path)) == (404, "project_not_found")


def rows_left_by(delete):
    with transaction.atomic():
        delete()
        connection.check_constraints()
        counts = row_counts()
        transaction.set_rollback(True)
    return counts


def test_every_foreign_key_has_a_rule_that_bulk_deletion_follows():
    for model in apps.get_models(include_auto_created=True):
        for field in (each for each in model._meta.fields if each.is_relation):
            assert field.remote_field.on_delete in (CASCADE, SET_NULL, DO_NOTHING), field
            assert field.target_field.primary_key, field


def test_deleting_erases_all_of_one_project_and_nothing_of_another(team, api, cli, another):
    conventions, app = another("conventions"), another("app")
    ok(api.put(f"includes/{conventions.project_id}"))
    ok(app.put(f"includes/{team.project.public_id}"))
    ok(app.put(f"includes/{conventions.project_id}"))
    kept = conventions.learn("ops", "Invoices are numbered by year")
    moved = api.learn("ops", "Invoices go out on Mondays")
    ok(api.post(f"memories/{moved['id']}/move", json={"to": conventions.project_id}))
    mine = api.learn("ops", "I check invoices twice", personal=True)
    old = api.learn("ops", "The bladderwort invoices are late")
    api.learn("ops", "The bladderwort invoices are early", replaces=old["id"])
    api.learn("ops", "Likes bladderwort", user_id="c-17")
    correct(api, "bladderwort", "uv")
    record(api, "bladderwort", "make bladderwort")
    ask(api, "ops", "compact")
    for client in (api, app):
        assert client.context("ops", "send the bladderwort invoices")["memory_ids"]
    here, there = team.narrowed(), team.narrowed(project=app.project_id)

    assert rows_left_by(lambda: delete_cascading(Project, [team.project.pk])) == rows_left_by(
        Project.objects.filter(pk=team.project.pk).delete
    )

    name = team.project.name
    assert "--confirm" in cli.fails("project", "delete", name, exit_code=2)
    shown = cli("project", "delete", name, "--confirm", name)
    assert "5 memories, 1 agent, 1 member, 1 token and 0 pairings" in shown
    assert "away from app" in shown

    assert tables_containing("bladderwort") == []
    assert here.get("agents").status_code == 401
    assert there.get(f"/projects/{app.project_id}").status_code == 200
    assert [each["name"] for each in ok(app.get("includes"))["includes"]] == ["conventions"]
    assert {each["text"] for each in app.recall("ops", "invoices")} == {
        each["text"] for each in (kept, moved, mine)
    }
    assert app.open(moved)["text"] == moved["text"]
    assert AuditEvent.objects.get(action="project.delete", target=name).user == team.user


def requests_waiting_for_locks():
    with connection.cursor() as cursor:
        cursor.execute("SELECT count(DISTINCT pid) FROM pg_locks WHERE NOT granted")
        return cursor.fetchone()[0]


@pytest.mark.parametrize(
    "write",
    [
        lambda api, web: api.post("memories", json=FACT | {"agent": "newcomer"}),
        lambda api, web: api.post("messages", json={"to": "ops", "text": "Still there?"}),
        lambda api, web: api.post("corrections", json={"agent": "ops", "wrong": "pip"}),
        lambda api, web: web.submit("new-agent", name="newcomer"),
    ],
    ids=["memory", "message", "correction", "form"],
)
def test_a_write_that_waited_for_the_deletion_is_told_so(team, api, web, write):
    api.learn("ops", "Acme pays on Net-30 terms")
    owner = access_project(Caller(user=team.user), team.project.public_id)
    with ThreadPoolExecutor() as pool:
        with transaction.atomic():
            delete_project(owner, confirmed_name=team.project.name)
            waiting = pool.submit(write, api, web)
            wait_for(lambda: waiting.done() or requests_waiting_for_locks())
        reply = waiting.result()
    assert reply.status_code == 404, reply.text
    assert not Project.objects.filter(pk=team.project.pk).exists()


def test_a_job_that_was_checking_the_project_does_not_fail(team, api, monkeypatch):
    api.learn("ops", "Acme pays on Net-30 terms")

    def delete_meanwhile(project):
        if project == team.project:
            ok(api.post("delete", json={"confirm": project.name}))

    monkeypatch.setattr(checking, "recount", delete_meanwhile)
    checking.check_stores()
    assert not Project.objects.filter(pk=team.project.pk).exists()


def test_the_search_for_duplicates_does_not_wait_for_a_deletion(team, api):
    # If it did, each could hold a memory that the other needs, and Postgres would stop one.
    texts = ["Acme pays on Net-30 terms", "Acme pays on Net-60 terms"]
    texts += ["The staging database is on port 5433", "The staging database is on port 5434"]
    batch = [{"agent": "ops", "type": "semantic", "text": text} for text in texts]
    erased, _, *others = ok(api.post("memories/batch", json={"memories": batch}))["ids"]
    team.project.findings.all().delete()
    backfill.embed_due()

    def check():
        with closing(connection):
            checking.check_stores(float("inf"))

    with ThreadPoolExecutor() as pool, transaction.atomic():
        delete_cascading(Memory, [Memory.objects.get(public_id=erased).pk])
        checked = pool.submit(check)
        wait_for(lambda: checked.done() or requests_waiting_for_locks())
        assert checked.done()
    checked.result()
    (finding,) = team.project.findings.all()
    assert {finding.first.public_id, finding.second.public_id} == set(others)


def test_a_machine_whose_default_project_was_deleted_still_opens_the_dashboard(team, api, tmp_path):
    machine, name = Cli(tmp_path), team.project.name
    machine("login", team.url, stdin=api.token)
    machine("project", "use", name)
    assert "thyma project use" in machine("project", "delete", name, "--confirm", name)
    assert "/sign-in/" in machine("dashboard", "--print")
    assert "No project" in machine.fails("dashboard", "--print", "--project", name)
    assert "thyma project use NAME" in machine.fails("agents")


def test_projects_of_the_same_name_are_told_apart(team, new_team, web, another):
    another("unique")
    theirs = new_team()
    theirs.project.memberships.create(user=team.user, role="owner")
    ok(theirs.owner.patch(f"/projects/{theirs.project.name}", json={"name": team.project.name}))
    own_hint, their_hint = (f"{t.user}'s, …{t.project.public_id[-4:]}" for t in (team, theirs))
    page = web.page("settings/includes")
    assert sorted(map(words, page.select(".menu-items .namesake"))) == sorted(
        ["", own_hint, their_hint]
    )
    assert own_hint in words(page.select_one(".switcher summary"))
    assert their_hint in words(page.select_one("#other"))
    code = start_pairing("laptop", "", "::1").pairing.user_code
    assert their_hint in web.text("/pair", ".pairing-choices", code=code)


def test_an_owner_renames_and_then_deletes_in_the_dashboard(team, api, browse, another):
    another("other")
    note = api.note("ops", "Races", "Run the detector")
    file = {"machine": "box", "path": "/shop/AGENTS.md", "bytes": 9, "lines": 1}
    ok(api.post("files/reports", json=file | {"agent": "ops", "pointers": {note["id"]: 1}}))
    page = browse(team.user, "settings/project")
    page.get_by_label("Name", exact=True).fill("Other")
    page.keyboard.press("Enter")
    expect(page.locator(".field-error")).to_contain_text("already have a project named Other")
    page.get_by_label("Name", exact=True).fill("Big Shop")
    page.get_by_role("button", name="Rename").click()
    expect(page.locator(".switcher summary")).to_have_text("Big Shop")

    page.get_by_role("link", name="Delete the project").click()
    expect(page.locator("main")).to_contain_text("1 memory, counting the trash")
    expect(page.locator("main")).to_contain_text("The pointers in AGENTS.md would dangle")
    page.set_viewport_size(PHONE)
    assert_accessible(page)
    page.get_by_label("To confirm").fill(team.project.name)
    page.get_by_role("button", name="Delete for good").click()
    expect(page.locator(".field-error")).to_contain_text("give its name exactly")
    page.get_by_label("To confirm").fill("Big Shop")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("other")
    expect(page.locator(".toast")).to_contain_text("Deleted Big Shop.")
