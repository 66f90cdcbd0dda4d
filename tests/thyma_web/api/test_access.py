import re
from datetime import timedelta
from functools import cache

import pytest
from django.utils import timezone

from projects.models import Token
from projects.pairing import start_pairing
from tests.support.clients import NEEDS_PRO, ok, refusal
from tests.support.reporting import SCENE_EXTRAS
from tests.support.scenes import Scene, included_project_id, trashed_memory_id
from tests.support.storage import row_counts, tables_containing
from tests.thyma_web.api.routes import ROUTES

HIDDEN = "The vault combination is kept by quillon"


@pytest.fixture
def scene(team, api, settings):
    # Who may call a route does not depend on the model, and this is built once for each route.
    settings.EMBEDDING_MODEL = "none"
    fact = api.learn("ops", "A shared fact")
    asking = {"agent": "ops", "kind": "compact", "from": "lead"}
    asked = cache(lambda: ok(api.post("requests", json=asking)))
    known = {
        "project": team.project.public_id,
        "agent": "ops",
        "memory_id": fact["id"],
        "session_id": fact["session"],
    }
    return Scene(
        known,
        other=lambda: included_project_id(api),
        trashed_id=lambda: trashed_memory_id(api),
        message_id=lambda: asked()["id"],
        thread_id=lambda: asked()["thread"],
        request_id=lambda: asked()["request"]["id"],
        successor_id=lambda: api.learn("ops", "A newer fact")["id"],
        token_id=lambda: ok(api.post("/tokens", json={}))["id"],
        user_code=lambda: start_pairing("laptop", "", "::1").pairing.user_code,
    )


def test_every_route_is_listed(team):
    paths = ok(team.client(None).get("/openapi.json"))["paths"]
    served = {f"{m.upper()} {p.removeprefix('/api/v1')}" for p in paths for m in paths[p]}
    assert served == set(ROUTES)


@pytest.mark.parametrize("name", [name for name in ROUTES if ROUTES[name].audience == "members"])
def test_each_route_admits_only_those_it_should(team, api, new_team, scene, name):
    route = ROUTES[name]
    method, template = name.split()
    if not route.writes:
        scene.fill()
    scene |= {key: make(api) for key, make in SCENE_EXTRAS.items() if key in template}
    values = {key: scene[route.using.get(key, key)] for key in re.findall(r"{(\w+)}", template)}
    body = route.body(scene) if callable(route.body) else route.body

    def send(client, **replaced):
        path = template.format(**values | replaced)
        with client.stream(method, path, json=body, params=route.query) as response:
            if not (route.streams and response.is_success):
                response.read()
        return response

    other_agent = team.narrowed(agent="other")
    before = api.export("ops")
    assert refusal(send(team.client(None))) == (401, "missing_token")
    assert refusal(send(team.client("thyma_wrong"))) == (401, "invalid_token")
    assert send(other_agent).status_code in ((200,) if route.open_to_other_agents else (403, 404))
    readers = [team.narrowed(read_only=True)]
    neighbour = new_team()
    if "{project}" in template:
        readers.append(team.member("viewer"))
        outsider = team.client(neighbour.owner.token)
        foreign = send(outsider)
        assert refusal(foreign) == (404, "project_not_found")
        missing = send(outsider, project="thyma-prj-2222222222")
        assert foreign.text.replace(scene["project"], "thyma-prj-2222222222") == missing.text
    if "_id}" in template:
        # From inside a project of one's own, this project's objects are missing too.
        ok(neighbour.owner.post("agents", json={"name": "ops"}))
        assert refusal(send(neighbour.owner, project=neighbour.project.public_id))[0] == 404
    for reader in readers:
        assert send(reader).status_code == (403 if route.writes else 200)
    assert api.export("ops") == before

    if route.needs_pro:
        assert send(api).status_code == 200
        before = api.export("ops")
    team.downgrade()
    rows = row_counts() if route.needs_pro else None
    on_free = send(api)
    if route.needs_pro:
        assert row_counts() == rows
        assert refusal(on_free) == (402, "pro_required")
        assert NEEDS_PRO in on_free.text
        assert api.export("ops") == before
    else:
        assert on_free.status_code == 200


@pytest.mark.parametrize("kind", [{"type": "episodic"}, {"type": "semantic", "private": True}])
def test_an_agents_own_memory_reaches_no_other_agent(team, api, kind):
    hidden = ok(api.post("memories", json={"agent": "ops", "text": HIDDEN, "pinned": True, **kind}))
    other = team.narrowed(agent="other")
    assert (HIDDEN in team.member("viewer").get(f"memories/{hidden['id']}").text) != hidden[
        "private"
    ]
    assert team.narrowed(agent="ops").context("ops", HIDDEN)["memory_ids"] == [hidden["id"]]

    assert api.context("other", HIDDEN)["memory_ids"] == []
    assert other.recall("other", HIDDEN) == other.export("ops") == []
    assert sum(ok(other.get("agents/ops/stats"))["counts"].values()) == 0
    assert not any(any(agent["counts"].values()) for agent in ok(other.get("agents"))["agents"])
    assert ok(other.post("agents/other/bootstrap", json={"source": "ops"}))["change"] is None
    for path in (f"memories/{hidden['id']}", f"memories/{hidden['id']}/history"):
        assert refusal(other.get(path)) == (404, "memory_not_found")
    assert other.write("other", kind["type"], text=HIDDEN)["similar"] == []


def test_sharing_a_memory_does_not_share_its_private_past(team, api):
    fact = api.learn("ops", HIDDEN, private=True)
    api.edit(fact, text="The vault is locked", private=False)
    history = team.narrowed(agent="other").get(f"memories/{fact['id']}/history")
    assert [each["text"] for each in ok(history)["revisions"]] == ["The vault is locked"]


def test_a_project_is_reached_by_name_and_a_project_token_stays_inside(team, api):
    assert ok(api.get(f"/projects/{team.project.name.upper()}"))["plan"] == "pro"
    second = ok(api.post("/projects", json={"name": "Second Shop"}))
    assert refusal(api.post("/projects", json={"name": "second shop"})) == (409, "name_taken")
    narrowed = team.narrowed()
    assert refusal(narrowed.get(f"/projects/{second['id']}")) == (404, "project_not_found")
    assert len(ok(narrowed.get("/projects"))["projects"]) == 1


def test_a_token_creates_nothing_wider_and_takes_its_children_with_it(team, api):
    bound = team.narrowed(agent="ops", expires_in="1h")
    project = {"project": team.project.public_id}
    for wider in ({}, project, project | {"agent": "other"}):
        assert refusal(bound.post("/tokens", json=wider))[0] == 403
    child = ok(bound.post("/tokens", json=project | {"agent": "ops", "expires_in": "9d"}))
    parent = ok(bound.get("/whoami"))
    assert (child["expires_at"], child["personal"]) == (parent["expires_at"], False)

    assert ok(api.delete(f"/tokens/{parent['id']}"))["revoked"] == [parent["id"], child["id"]]
    assert refusal(team.client(child["token"]).get("/whoami")) == (401, "token_revoked")


def test_a_tokens_secret_is_not_stored_not_even_for_a_retry(api):
    key = {"Idempotency-Key": "once"}
    issued = ok(api.post("/tokens", json={}, headers=key))
    assert refusal(api.post("/tokens", json={}, headers=key)) == (409, "already_created")
    assert tables_containing(issued["token"][6:]) == []


def test_an_expired_token_says_so(team):
    client = team.narrowed(expires_in="1d")
    token = Token.objects.filter(public_id=ok(client.get("/whoami"))["id"])
    token.update(expires_at=timezone.now() - timedelta(seconds=1))
    assert refusal(client.get("/whoami")) == (401, "token_expired")


def test_bad_tokens_are_throttled_whatever_address_they_claim_and_good_ones_go_on(team, api):
    guesser = team.client("thyma_guess")
    replies = [guesser.get("/whoami", headers={"X-Forwarded-For": f"::{n}"}) for n in range(21)]
    assert [reply.status_code for reply in replies] == [401] * 20 + [429]
    assert 0 < int(replies[-1].headers["Retry-After"]) <= 60
    ok(api.get("/whoami"))
