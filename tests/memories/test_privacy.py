"""A private memory is for its agent, its author and owners."""

import pytest

from memories.search import embedder
from memories.upkeep.checking import check_store
from projects.access import Caller
from projects.tokens import create_token
from tests.memories.upkeep.conftest import configure
from tests.support.clients import ok, refusal

SECRET = "Acme Corp payment terms are Net-45 under quillfeather"


def join(team, role="member"):
    user = team.add_user(role)
    return user, team.client(create_token(Caller(user=user)).secret)


def bound_to(team, client, agent):
    body = {"project": team.project.public_id, "agent": agent}
    return team.client(ok(client.post("/tokens", json=body))["token"])


@pytest.fixture
def ada(team):
    return join(team)


def test_only_its_author_and_owners_read_it_on_any_route_or_page(team, api, visit, ada):
    ada_user, ada_api = ada
    bob_user, bob = join(team)
    ada_api.learn("ops", "Acme Corp payment terms are Net-30")
    secret = ada_api.learn("ops", SECRET, private=True, pinned=True, tags=["quillfeather"])
    ada_api.learn("ops", SECRET.replace("45", "60"), private=True)
    trashed = ada_api.learn("ops", "The quillfeather deal is off", private=True)
    ok(ada_api.delete(f"memories/{trashed['id']}"))
    check_store(team.project, embedder.current, float("inf"))
    asked = {"agent": "ops"}
    routes = [
        ("GET", f"memories/{secret['id']}", None),
        ("GET", f"memories/{secret['id']}/history", None),
        ("GET", "agents/ops/export", None),
        ("GET", "agents/ops/trash", None),
        ("GET", f"agents/ops/sessions/{secret['session']}", None),
        ("GET", "sync?agent=ops", None),
        ("POST", "context", asked | {"task": "Acme payment terms"}),
        ("POST", "recall", asked | {"query": "Acme"}),
        ("POST", "agents/ops/wipe", {"dry_run": True}),
        ("POST", "agents/ops/compaction/plan", None),
        (
            "POST",
            "memories",
            asked | {"type": "semantic", "text": "Acme Corp payment terms are Net-45"},
        ),
    ]
    personal = [("GET", "changes", None), ("GET", "export", None)]
    for readers, sees, tried in [
        ((ada_api, api), True, routes + personal),
        ((bob,), False, routes + personal),
        ((bound_to(team, ada_api, "ops"),), True, routes),
        ((bound_to(team, bob, "ops"),), False, routes),
    ]:
        for reader in readers:
            for method, path, body in tried:
                reply = reader.request(method, path, json=body, headers={"Thyma-Agent": "ops"})
                assert ("quillfeather" in reply.text) is sees, (path, reply.text)

    pages = [
        *("", "memories?q=Acme", "changes/", f"changes/{secret['change']}", "review"),
        *("agents/ops/", "agents/ops/trash", "agents/ops/sessions", f"/m/{secret['id']}"),
    ]
    for user, sees in ((ada_user, True), (team.user, True), (bob_user, False)):
        web = visit(user)
        for path in pages:
            assert ("quillfeather" in web.get(path, follow_redirects=True).text) is sees, path


def test_counts_leave_it_out(team, api, visit, ada):
    bob = join(team)
    _, ada_api = ada
    facts = [
        {"agent": "ops", "type": "semantic", "text": f"fact {n}", "private": n > 1}
        for n in range(5)
    ]
    ok(ada_api.post("memories/batch", json={"memories": facts}))
    configure(api, most_facts=1)
    check_store(team.project, embedder.current, float("inf"))
    for (user, reader), count in ((ada, 5), (bob, 2)):
        web = visit(user)
        for page in ("", "agents/ops/"):
            assert f"has {count} facts" in web.text(page)
        assert ok(reader.get("agents/ops/stats"))["counts"]["semantic"] == count
        assert ok(reader.get("agents/ops/sessions"))["sessions"][0]["memory_count"] == count
        assert ok(reader.get("changes"))["changes"][0]["memory_count"] == count
        notices = ok(reader.get("upkeep"))["notices"]
        assert [each["count"] for each in notices if each["kind"] == "semantic"] == [count]
        assert f"has {count} facts" in reader.context("ops", "anything")["notice"]


def test_another_member_cannot_change_it_or_guess_its_words(team, api, ada):
    _, ada_api = ada
    bob = team.member()
    facts = [
        {"agent": "ops", "type": "semantic", "text": SECRET, "private": p} for p in (True, False)
    ]
    batch = ok(ada_api.post("memories/batch", json={"memories": facts}))
    private, shared = batch["ids"]
    hiding = bob.patch(f"memories/{shared}", json={"private": True})
    assert refusal(hiding) == (403, "forbidden")
    assert bob.learn("ops", SECRET, private=True)["outcome"] == "created"
    assert bob.undo(change=batch["change"])["ids"] == [shared]
    ok(bob.post("agents/ops/wipe", json={}))
    assert [memory["id"] for memory in api.export("ops")] == [private]
    assert api.undo(change=batch["change"])["ids"] == [private]


def test_sharing_it_does_not_share_its_past(team, ada):
    _, ada_api = ada
    memory = ada_api.learn("ops", SECRET, private=True)
    ada_api.edit(memory, text="Acme pays late", private=False)
    for reader, sees in ((ada_api, True), (team.member(), False)):
        for path in (f"memories/{memory['id']}/history", "export"):
            text = reader.get(path).text
            assert ("Acme pays late" in text, "quillfeather" in text) == (True, sees)


def test_a_members_agent_is_served_what_an_owner_wrote_for_it(team, api, ada):
    _, ada_api = ada
    ok(ada_api.post("agents", json={"name": "ops"}))
    secret = api.learn("ops", SECRET, private=True)
    assert ada_api.context("ops", "Acme payment terms")["memory_ids"] == [secret["id"]]
    assert bound_to(team, ada_api, "ops").open(secret)["text"] == SECRET
    assert team.member().context("ops", "Acme payment terms")["memory_ids"] == []
