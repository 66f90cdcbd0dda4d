"""Every route, sent by those who must learn nothing of one end user."""

import re

import pytest

from memories.models import Memory
from tests.support.clients import ok
from tests.support.reporting import SCENE_EXTRAS
from tests.thyma_web.api.routes import AGENT, MEMORY, PROJECT, ROUTES
from tests.thyma_web.api.test_access import scene  # noqa: F401

OTHER = "wexford-18"
# All that a token for one end user may send about the project's own memories, or about none.
OPEN_TO_A_BOUND_TOKEN = {
    *(f"GET {path}" for path in ("/status", "/whoami", "/projects", "/tokens", PROJECT)),
    *(f"GET {PROJECT}/{path}" for path in ("memories", "changes", "export")),
    *(f"POST {PROJECT}/{path}" for path in ("memories", "memories/batch", "imports", "undo")),
    *(f"POST {PROJECT}/{path}" for path in ("context", "recall")),
    *(f"GET {AGENT}/{path}" for path in ("stats", "export", "trash")),
    *(f"POST {AGENT}/{path}" for path in ("forget", "prune", "wipe", "wipe-type")),
    *(f"GET {MEMORY}{path}" for path in ("", "/history")),
}


def send(client, name, values):
    route, (method, template) = ROUTES[name], name.split()
    path = {key: values[route.using.get(key, key)] for key in re.findall(r"{(\w+)}", template)}
    body = route.body(values) if callable(route.body) else route.body
    with client.stream(method, template.format(**path), json=body, params=route.query) as response:
        is_endless = route.streams and response.is_success
        return response.status_code, "" if is_endless else response.read().decode()


def stored(team, end_user):
    return list(
        Memory.objects.filter(project=team.project, end_user=end_user).order_by("id").values()
    )


@pytest.mark.parametrize("scope", [{"user_id": "c-17"}, {}], ids=["bound", "no user_id"])
def test_no_route_shows_or_changes_another_end_users_memories(team, api, scene, scope):  # noqa: F811
    scene.fill()
    scene |= {key: make(api) for key, make in SCENE_EXTRAS.items()}
    whose = {"user_id": OTHER, "tags": [OTHER], "cues": ["x"], "paths": ["**"]}
    theirs = [
        api.learn("ops", f"A shared fact about x and {OTHER}", pinned=True, **whose),
        api.learn("ops", "A new fact", **whose),
        api.observe("ops", f"x rang {OTHER}", **whose),
        api.learn("ops", f"x left {OTHER}", **whose),
    ]
    ok(api.delete(f"memories/{theirs[-1]['id']}"))
    aimed = {**scene, "memory_id": theirs[0]["id"], "trashed_id": theirs[-1]["id"]}
    client = team.narrowed(**scope)
    before, shared = stored(team, OTHER), stored(team, "")

    admitted = set()
    for name in (name for name in ROUTES if ROUTES[name].audience in ("members", "admins")):
        if "{memory_id}" in name:
            status, text = send(client, name, aimed)
            assert status in (403, 404), name
        status, text = send(client, name, scene)
        assert status < 500, name
        assert not [each for each in (OTHER, *(m["id"] for m in theirs)) if each in text], name
        if status == 200:
            admitted.add(name)
    assert stored(team, OTHER) == before
    if scope:
        assert admitted == OPEN_TO_A_BOUND_TOKEN
        assert stored(team, "") == shared
