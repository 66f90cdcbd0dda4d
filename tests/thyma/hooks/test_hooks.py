import json
import math
from concurrent.futures import ThreadPoolExecutor

from agents.models import MemoryFile
from memories.search import embedder
from memories.upkeep.checking import check_store
from tests.support.clients import ok, wait_for
from tests.support.machine import Machine
from tests.support.storage import tables_containing

RULE = ("Stripe answers 429 on a batch of invoices", "halve the batch and retry")
PROMPT = "Stripe answers 429 on the batch of invoices, please fix it"


def test_a_session_starts_with_name_pins_recent_titles_and_mail(machine, api):
    api.learn("lead", "Never deploy on Fridays", pinned=True)
    api.learn("lead", "The office plant is a fern")
    ok(api.post("agents/ops/close", json={"title": "Moved billing to Postgres"}))
    ok(api.post("messages", json={"to": "ops", "text": "Staging is back", "from": "lead"}))
    told = machine.told("session-start", source="startup")
    for expected in ("agent `ops`", "Never deploy", "Moved billing", "1 unread message from lead"):
        assert expected in told
    assert "fern" not in told
    assert machine.told("prompt", prompt="hello") == ""
    agents = {agent["name"]: agent for agent in ok(api.get("agents"))["agents"]}
    assert agents["ops"]["tool"] == "claude-code"


def test_a_memory_is_told_once_until_the_tool_compacts(machine, api):
    api.practice("lead", *RULE)
    machine.told("session-start")
    assert machine.told("prompt", prompt="plan a birthday party") == ""
    assert "halve the batch" in machine.told("prompt", prompt=PROMPT)
    assert machine.told("prompt", prompt=PROMPT) == ""
    assert "halve the batch" in machine.told("prompt", prompt=PROMPT, session_id="another")
    (submodule := machine.folder / "vendor").mkdir()
    (submodule / ".git").write_text("gitdir: ../.git/modules/vendor\n")
    assert machine.told("prompt", prompt=PROMPT, cwd=str(submodule)) == ""
    assert machine.fire("claude-code", "compact") == {}
    again = machine.told("prompt", prompt=PROMPT)
    assert "halve the batch" in again
    assert "agent `ops`" in again


def test_a_sessions_id_never_reaches_the_disk(machine, api):
    api.practice("lead", *RULE)
    session = "ghp_" + "aB3" * 12
    assert "halve the batch" in machine.told("prompt", prompt=PROMPT, session_id=session)
    assert machine.told("prompt", prompt=PROMPT, session_id=session) == ""
    assert machine.files_containing(session) == []


def test_a_memory_that_was_told_and_then_corrected_is_corrected_once(machine, api):
    rule = api.practice("lead", *RULE)
    machine.told("prompt", prompt=PROMPT)
    api.edit(rule, then="wait a minute and retry")
    assert "wait a minute" in machine.told("prompt", prompt="go on")
    assert machine.told("prompt", prompt="go on") == ""


def test_advice_to_compact_comes_at_the_start_and_not_with_each_prompt(machine, api, team):
    ok(api.patch("upkeep", json={"most_facts": 1}))
    for text in ("Glaciers carved these valleys", "Tabs are four columns wide"):
        api.learn("ops", text)
    check_store(team.project, embedder.current, math.inf)
    assert "2 facts. Consider compacting" in machine.told("session-start")
    api.learn("ops", "Visitors sign in at reception")
    check_store(team.project, embedder.current, math.inf)
    assert machine.told("prompt", prompt="go on") == ""


def test_a_prompt_is_held_to_a_stricter_floor_than_context(api):
    api.learn("lead", "Customers in Germany get their invoices with a VAT number")
    api.practice("lead", *RULE)
    tasks = ["invoices", "billing", "customers", "tax rules in Europe", "a payment failed", PROMPT]
    asked = [set(api.context("ops", task)["memory_ids"]) for task in tasks]
    bodies = ({"agent": "ops", "tool": "codex", "prompt": task} for task in tasks)
    unasked = [set(ok(api.post("hooks/briefing", json=body))["memory_ids"]) for body in bodies]
    assert all(few <= many for few, many in zip(unasked, asked, strict=True))
    assert unasked[-1]
    assert unasked != asked


def test_a_hook_that_fires_twice_acts_once(machine, api):
    api.learn("lead", "Never deploy on Fridays", pinned=True)
    api.practice("lead", *RULE)
    (machine.folder / "AGENTS.md").write_text("- One rule\n")
    for moment, fields in (
        ("session-start", {"source": "compact"}),
        ("prompt", {"prompt": PROMPT}),
        ("after-tool", {"wrote": "AGENTS.md"}),
    ):
        twice = [("claude-code", moment, machine.payload(moment, **fields))] * 2
        with ThreadPoolExecutor() as pool:
            assert sorted(map(bool, pool.map(machine.run_hook, *zip(*twice, strict=True)))) == [
                0,
                1,
            ]


def test_output_fits_the_smallest_cap_in_any_script(machine, api):
    pins = api.learn_all(
        "lead", [f"{n} " + "規則を守ること。" * 400 for n in range(30)], pinned=True
    )
    told = machine.told("session-start")
    assert 3000 < len(told.encode()) <= 9000
    assert "left out" in told
    # What did not fit is not counted as told.
    later = machine.told("prompt", prompt="go on")
    assert not [each for each in pins["ids"] if each in told and each in later]
    assert any(each in later for each in pins["ids"])


def test_a_huge_prompt_is_searched_by_its_ends_and_never_stored(machine, api):
    api.practice("lead", *RULE)
    prompt = "tarnwhistle \0 \ud800" + "x = 1\n" * 200_000 + PROMPT
    assert "halve the batch" in machine.told("prompt", prompt=prompt)
    assert machine.files_containing("tarnwhistle") == tables_containing("tarnwhistle") == []


def test_a_write_to_a_memory_file_is_measured_reported_and_answered(machine, team):
    machine.told("session-start")
    index = machine.folder / "MEMORY.md"
    (machine.folder / "README.md").write_text("# Not a memory file\n")
    assert machine.told("after-tool", wrote="README.md") == ""
    index.write_text("- A rule\n" * 20)
    assert "10% full: 20 of the 200 lines" in machine.told("after-tool", wrote=index)
    index.write_text("- A rule\n" * 21)
    assert machine.told("after-tool", wrote=index) == ""

    command = "cat rules >> MEMORY.md"
    machine.told("before-command", command=command)
    index.write_text("- A rule\n" * 203)
    told = machine.told("after-tool", command=command)
    assert "3 entries past the cut" in told
    assert "`memory-to-thyma-pointer` skill now" in told
    assert MemoryFile.objects.get(agents__project=team.project).unloaded_count == 3
    assert machine.told("after-tool", command="cat MEMORY.md") == ""


def test_on_free_a_write_to_a_memory_file_is_answered_without_advice_to_tidy(machine, team):
    team.downgrade()
    index = machine.folder / "MEMORY.md"
    for lines, expected in ((20, "keep its entries short."), (203, "Free"), (60_000, "Free")):
        index.write_text("- A rule\n" * lines)
        told = machine.told("after-tool", wrote=index)
        assert expected in told
        assert "skill" not in told


def test_mail_is_mentioned_at_the_next_hook_and_a_request_handed_over_once(machine, api):
    machine.told("session-start")
    assert machine.fire("claude-code", "stop") == {}
    ok(api.post("messages", json={"to": "ops", "text": "Staging is back", "from": "lead"}))
    told = wait_for(lambda: machine.told("before-command", command="ls"))
    assert "thyma inbox ops" in told
    assert machine.told("after-tool", command="ls") == ""
    assert machine.fire("claude-code", "stop") == {}

    ok(api.post("requests", json={"agent": "ops", "kind": "tidy"}))
    held = machine.fire("claude-code", "stop")
    assert held["decision"] == "block"
    assert "thyma tidy" in held["reason"]
    assert machine.fire("claude-code", "stop") == {}


def test_what_a_tool_cannot_show_now_waits_for_its_next_hook(machine):
    (machine.folder / "GEMINI.md").write_text("- A rule\n")
    common = {"conversationId": "c1", "workspacePaths": [str(machine.folder)]}
    machine.run_hook("antigravity", "session-start", common)
    write = {"toolCall": {"name": "write_to_file", "args": {"TargetFile": "GEMINI.md"}}}
    assert machine.run_hook("antigravity", "after-tool", common | write) == {}
    step = machine.run_hook("antigravity", "turn", common)["injectSteps"][0]
    assert "memory-to-thyma-pointer" in step["systemMessage"]["systemMessage"]
    assert machine.run_hook("antigravity", "turn", common) == {}


def test_projects_and_agents_stay_apart_in_one_daemon(machine, api, new_team, tmp_path):
    api.learn("ops", "Our own secret plan", pinned=True, private=True)
    other = new_team()
    other.owner.learn("ops", "The neighbours' pin", pinned=True)
    environment = machine.environment | {"THYMA_TOKEN": other.owner.token}
    neighbour = Machine(tmp_path / "other", machine.home, **environment).join(other)
    neighbour.session = machine.session
    ours, theirs = machine.told("session-start"), neighbour.told("session-start")
    assert ("secret plan" in ours, "neighbours" in ours) == (True, False)
    assert ("secret plan" in theirs, "neighbours" in theirs) == (False, True)
    machine.environment["THYMA_AGENT"] = "other"
    assert "secret plan" not in machine.told("session-start")


def test_hooks_are_silent_when_paused_and_outside_a_project(machine):
    machine("pause")
    assert machine.told("session-start") == ""
    machine("pause", "--off")
    assert machine.told("session-start", cwd=str(machine.user_home)) == ""
    machine("pause", "--for", "0s")
    assert "agent `ops`" in machine.told("session-start")


def test_a_server_that_a_clone_merely_names_gets_advice_and_no_request(machine):
    del machine.environment["THYMA_URL"]
    assert "thyma login http://127.0.0.1" in machine.told("session-start")
    assert machine.told("before-command", command="ls") == ""


def test_another_tool_that_runs_claude_codes_hooks_is_served_as_itself_and_once(machine):
    payload = machine.payload("session-start", timestamp="2026-12-25T09:44:46Z")
    output = machine.run_hook("claude-code", "session-start", payload, COPILOT_CLI="1")
    assert "agent `ops`" in output["additionalContext"]
    machine("install", "copilot")
    payload["session_id"] = "a second session"
    assert machine.run_hook("claude-code", "session-start", payload, COPILOT_CLI="1") == {}


def test_inside_a_tool_the_cli_joins_its_session_with_a_narrowed_token(laptop, api):
    fact = api.learn("lead", "A fact")
    name = laptop.json("install", "claude-code")["agents"]["claude-code"]
    assert name == f"claude-code-{ok(api.get('/whoami'))['user']}-work"
    assert f"agent `{name}`" in laptop.told("session-start")
    inside = {"CLAUDE_CODE_SESSION_ID": laptop.session}
    assert laptop.json("whoami", **inside)["agent"] == name
    written = laptop.json("learn", name, "Learned inside", **inside)
    assert [each["id"] for each in ok(api.get(f"agents/{name}/sessions"))["sessions"]] == [
        written["session"]
    ]
    assert "narrowed token" in laptop.fails("purge", fact["id"], "--yes", **inside)
    laptop("purge", fact["id"], "--yes")

    ok(api.patch(f"agents/{name}", json={"name": "billing"}))
    assert "agent `billing`" in laptop.told("session-start", session_id="later")
    assert {agent["name"] for agent in ok(api.get("agents"))["agents"]} == {"billing", "lead"}

    (token,) = (each for each in ok(api.get("/tokens"))["tokens"] if not each["personal"])
    ok(api.delete(f"/tokens/{token['id']}"))
    assert "revoked" in laptop.told("session-start", session_id="after the revocation")
    checks = {
        each["name"]: each for each in json.loads(laptop("doctor", "--json", exit_code=1))["checks"]
    }
    assert (checks["token"]["status"], checks["token"]["fix"]) == ("problem", "thyma install")
    fired = checks["claude-code"]["last_fired"]
    assert (bool(fired["session-start"]), fired["stop"]) == (True, None)
    laptop("install", "claude-code")
    assert "✓ token" in laptop("doctor")
