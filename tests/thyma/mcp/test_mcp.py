import json

import anyio
import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from mcp.types import Implementation

from tests.support.clients import ok, refusal
from tests.thyma.files.support import RACE_RULE
from tests.thyma_web.api.routes import ROUTES, TOOLS
from thyma.hosts.settings import ALLOWED_TOOLS, mcp_entry


def rpc(client, method, params=None, *, query="", **headers):
    request = client.build_request(
        "POST",
        "/",
        json={"jsonrpc": "2.0", "id": 1, "method": method, "params": params or {}},
        headers={"Accept": "application/json, text/event-stream", **headers},
    )
    request.url = request.url.copy_with(raw_path=f"/mcp{query}".encode())
    return client.send(request)


def call(client, name, url_query="", **arguments):
    response = rpc(client, "tools/call", {"name": name, "arguments": arguments}, query=url_query)
    result = ok(response)["result"]
    reply = json.loads(result["content"][0]["text"])
    assert result["isError"] == ("code" in reply)
    return reply


def test_every_tool_is_listed_described_and_annotated(api):
    tools = ok(rpc(api, "tools/list"))["result"]["tools"]
    assert {tool["name"] for tool in tools} == set(TOOLS) == set(ALLOWED_TOOLS)
    for tool in tools:
        assert 30 < len(tool["description"]) < 200
        assert "anyOf" not in json.dumps(tool["inputSchema"])
        if ROUTES[TOOLS[tool["name"]].route].writes:
            assert tool["annotations"] == {"destructiveHint": False, "openWorldHint": False}


def test_the_list_leaves_out_what_the_connection_names(team, api):
    def arguments(client, query=""):
        tools = ok(rpc(client, "tools/list", query=query))["result"]["tools"]
        return set(next(t for t in tools if t["name"] == "open")["inputSchema"]["properties"])

    assert arguments(api) == {"id", "agent", "project"}
    assert arguments(api, "?agent=ops") == {"id", "project"}
    assert arguments(team.narrowed(agent="ops")) == {"id"}


def test_feedback_and_files_reach_the_next_briefing(team, api):
    client = team.narrowed(agent="ops")
    saved = call(client, "learn", text="Amounts are in cents", paths=["billing/**"])
    assert "disputed" in call(client, "feedback", id=saved["id"], verdict="wrong")["message"]
    block = call(client, "context", task="rename a variable", files=["billing/a.py"])
    assert "disputed] Amounts are in cents" in block["prompt_block"]
    for tag, is_served in (("", True), ("frontend", False)):
        assert call(client, "context", task="amounts in cents", tag=tag)["has_context"] is is_served
    assert call(client, "open", id=saved["id"])["disputes"] == ["ops"]
    assert call(client, "recall", query="cents")["memories"][0]["marks"] == ["disputed"]


@pytest.mark.parametrize("name", TOOLS)
def test_each_tool_admits_those_whom_its_route_admits(team, api, outsider, name):
    route = ROUTES[TOOLS[name].route]
    scene = {"memory_id": api.learn("ops", "A shared fact")["id"]}
    other_agent = team.narrowed(agent="other")
    scene["message_id"] = ok(api.post("messages", json={"to": "ops", "text": "Hi"}))["id"]
    arguments = {key: value.format(**scene) for key, value in TOOLS[name].arguments.items()}

    def code(client):
        return call(client, name, agent="ops", project=team.project.public_id, **arguments).get(
            "code"
        )

    assert code(outsider) == "project_not_found"
    assert code(other_agent) == (None if name == "open" else "wrong_agent")
    for reader in (team.narrowed(read_only=True), team.member("viewer")):
        assert code(reader) == ("read_only" if route.writes else None)
    assert api.texts("ops") == ["A shared fact"]
    assert code(api) is None
    team.downgrade()
    assert code(api) == ("pro_required" if route.needs_pro else None)


def test_the_endpoint_wants_a_token_and_no_foreign_page(team, api):
    anonymous = rpc(team.client(None), "tools/list")
    assert refusal(anonymous) == (401, "missing_token")
    assert anonymous.headers["WWW-Authenticate"] == "Bearer"
    assert refusal(rpc(team.client("thyma_wrong"), "tools/list")) == (401, "invalid_token")
    assert refusal(rpc(api, "tools/list", Origin="https://example.com")) == (403, "forbidden")


def test_null_stands_for_an_argument_that_is_left_out(team):
    client = team.narrowed(agent="ops")
    saved = call(client, "learn", text="The pager rota is weekly", tags=None, replaces=None)
    assert call(client, "recall", query="pager", limit=None)["memories"][0]["id"] == saved["id"]
    assert call(client, "learn", text=None)["message"] == "text: Field required"


def test_bad_arguments_are_named_and_stay_arguments(team, api):
    assert "text: Field required" in call(api, "learn")["message"]
    assert "txt" in call(api, "learn", text="x", txt="y")["message"]
    assert call(api, "purge")["code"] == "no_such_tool"
    assert call(api, "learn", text="x" * 20_000)["code"] == "too_large"
    assert call(api, "learn", text="a\0b")["code"] == "invalid"
    for typed in ("../agents", "x/history", "", "é?#"):
        assert call(api, "open", id=typed)["code"] == "memory_not_found"
    ok(api.post("/projects", json={"name": "second"}))
    assert call(api, "context", task="x")["code"] == "no_project"
    saved = call(api, "learn", f"?project={team.project.name}&agent=desk", text="A fact")
    assert (saved["agent"], api.open(saved)["source"]) == ("desk", "mcp")


async def use(client, name, **arguments):
    return (await client.call_tool(name, arguments)).structured_content


def test_the_official_client_works_over_http_as_the_tokens_agent(team, api):
    token = team.narrowed(agent="ops").token
    asked = ok(api.post("messages", json={"to": "ops", "text": "Which terms has Acme?"}))

    async def journey():
        http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, trust_env=False)
        async with (
            http,
            Client(streamable_http_client(f"{team.url}/mcp", http_client=http)) as client,
        ):
            saved = await use(client, "learn", text="Acme Corp payment terms are Net-30")
            assert (await use(client, "open", id=saved["id"]))["agent"] == "ops"
            assert (
                "Net-30"
                in (await use(client, "context", task="Acme's payment terms"))["prompt_block"]
            )
            (message,) = (await use(client, "inbox"))["messages"]
            assert message["from"]["kind"] == "person"
            await use(client, "reply", id=message["id"], text="Net-30")
            assert (await use(client, "inbox"))["messages"] == []
            assert (await use(client, "close", title="Answered"))["memory_count"] == 1

    anyio.run(journey)
    assert ok(api.get(f"threads/{asked['id']}"))["messages"][-1]["text"] == "Net-30"


def test_the_installed_stdio_entry_knows_its_tool_and_outlasts_an_outage(laptop, gate, api, team):
    laptop("install", "codex", "--agent", "reviewer")
    laptop("install", "gemini", "--agent", "writer")
    # As in an editor that was started from the desktop.
    environment = laptop.environment | {"PATH": "/usr/bin:/bin"}
    server = StdioServerParameters(**mcp_entry(), env=environment, cwd=laptop.folder)

    async def journey():
        codex = Implementation(name="codex-mcp-client", version="1")
        async with Client(server, client_info=codex) as client:
            gate.close()
            assert (await use(client, "observe", text="First"))["outcome"] == "queued"
            assert (await use(client, "recall", query="First"))["code"] == "unreachable"
            gate.open()
            assert (await use(client, "learn", text="Second"))["agent"] == "reviewer"

    anyio.run(journey)
    assert api.texts("reviewer") == ["First", "Second"]
    assert len({change.client for change in team.project.changes.all()}) == 1


@pytest.mark.parametrize("has_login", [True, False])
def test_open_on_stdio_falls_back_to_the_repositorys_copy(laptop, gate, tmp_path, has_login):
    (laptop.folder / "AGENTS.md").write_text(f"{RACE_RULE}\n")
    laptop("install", "codex", "--agent", "reviewer")
    laptop("tidy", "AGENTS.md", "--agent", "reviewer")
    [copy] = (laptop.folder / ".thyma/rules").iterdir()
    environment = laptop.environment | ({} if has_login else {"THYMA_HOME": str(tmp_path / "new")})
    server = StdioServerParameters(**mcp_entry(), env=environment, cwd=laptop.folder)
    gate.close()

    async def journey():
        async with Client(server) as client:
            opened = await use(client, "open", id=copy.stem)
            assert (opened["text"], opened["copy"]) == (RACE_RULE, str(copy))
            assert "the repository's copy" in opened["notice"]
            assert "code" in await use(client, "open", id="thyma-mem-23456789ab")

    anyio.run(journey)


def test_every_tool_and_the_url_refuse_an_unknown_field(api):
    for name, tool in TOOLS.items():
        refused = call(api, name, no_such_field="7", **tool.arguments)
        assert (refused["code"], "no_such_field" in refused["message"]) == ("invalid", True)
    in_url = rpc(api, "tools/list", query="?agnet=ops")
    assert refusal(in_url) == (422, "invalid")
    assert "'agnet'" in in_url.json()["message"]


def test_a_recall_that_is_cut_short_says_so(api, monkeypatch):
    monkeypatch.setattr("memories.queries.PAGE_BYTES", 5000)
    for number in range(3):
        api.note("ops", f"Minutes {number}", "The minutes of the meeting. " * 100)
    reply = call(api, "recall", agent="ops", query="minutes")
    assert (len(reply["memories"]), reply["omitted"]) == (2, 1)


def test_the_connection_names_the_end_user_and_the_model_cannot(team, api):
    app, ann, bob = team.narrowed(agent="support"), "?user_id=c-17", "?user_id=c-18"
    saved = call(app, "learn", ann, text="Prefers store credit", expires="30d")
    assert api.open(saved)["user_id"] == "c-17"
    assert api.open(saved)["expires_at"]
    for client, query in ((app, ann), (team.narrowed(agent="support", user_id="c-17"), "")):
        assert call(client, "context", query, task="prefers store credit?")["has_context"]
        assert call(client, "open", query, id=saved["id"])["id"] == saved["id"]
        assert call(client, "inbox", query)["code"] == "wrong_end_user"
    for query in (bob, ""):
        assert call(app, "recall", query, query="store credit")["memories"] == []
        assert call(app, "open", query, id=saved["id"])["code"] == "memory_not_found"
    assert call(app, "recall", bob, query="credit", user_id="c-17")["code"] == "invalid"
    assert call(app, "learn", "?user_id=", text="Whose?")["code"] == "invalid_user_id"
    assert call(app, "learn", text="When?", expires="soon")["code"] == "invalid"
