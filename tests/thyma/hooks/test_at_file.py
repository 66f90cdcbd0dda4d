import json
import re
import shlex

import pytest

from memories.models import Serving
from tests.docs.pages import README, blocks
from tests.support.clients import wait_for
from thyma.guard.shell.files import opened_files
from thyma.hosts import HOSTS

RETRIES = "billing/retries.py"
RULE = "Keep the jitter in every back-off"


def learn(machine, api, texts_by_path, **fields):
    """Saves the facts, and waits until the daemon has them."""
    machine.told("session-start")
    saved = [
        api.learn("lead", text, paths=[path], **fields) for path, text in texts_by_path.items()
    ]
    wait_for(lambda: machine.files_containing(saved[-1]["id"]))
    return saved


def read(machine, name, **fields):
    arguments = {"file_path": str(machine.folder / name)}
    return machine.told("at-file", tool_name="Read", tool_input=arguments, **fields)


def create(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def test_the_three_most_specific_are_shown_once_until_the_tool_compacts(machine, api):
    globs = ["*.py", RETRIES, "billing/**", "billing/*.py", "docs"]
    learn(machine, api, {glob: f"About <{glob}>" for glob in globs})
    assert read(machine, "README.md") == ""
    told = read(machine, RETRIES)
    shown = [line.partition("<")[2][:-1] for line in told.splitlines() if "<" in line]
    assert shown == [RETRIES, "billing/*.py", "billing/**"]
    assert f"1 more relevant memory left out; `thyma context ops --file {RETRIES}`" in told
    assert read(machine, RETRIES) == machine.told("after-tool", wrote=RETRIES) == ""
    assert read(machine, "billing/tax.py").count("About") == 1
    assert read(machine, RETRIES, session_id="another") == told
    machine.fire("claude-code", "compact")
    assert told in read(machine, RETRIES)


def test_the_readmes_first_lesson_arrives_in_codex_as_it_shows(machine):
    (_, saving), *_ = blocks(README, "sh")
    [(_, shown)] = blocks(README, "text")
    create(machine.folder, "src/flask/app.py", "src/flask/sessions.py")
    machine.fire("codex", "session-start")
    saved = machine.json(*shlex.split(saving)[1:])
    wait_for(lambda: machine.files_containing(saved["id"]))
    assert machine.fire("codex", "before-command", command="cat src/flask/app.py") == {}
    output = machine.fire("codex", "before-command", command="cat src/flask/sessions.py")
    told = output["hookSpecificOutput"]["additionalContext"]
    assert f"{told}\n" == re.sub(r"thyma-mem-\w+", saved["id"], shown)


def test_a_subagent_does_not_use_up_what_its_parent_needs(machine, api):
    learn(machine, api, {RETRIES: RULE})
    assert RULE in read(machine, RETRIES, agent_id="scout")
    assert read(machine, RETRIES, agent_id="scout") == ""
    assert RULE in read(machine, RETRIES)


def test_what_was_shown_counts_as_served_and_is_corrected(machine, api):
    [rule] = learn(machine, api, {RETRIES: RULE})
    assert RULE in read(machine, RETRIES)
    wait_for(Serving.objects.filter(memory__public_id=rule["id"], route="file").exists)
    assert machine.told("prompt", prompt=RULE) == ""
    api.edit(rule, text="The jitter is gone")
    assert "The jitter is gone" in machine.told("prompt", prompt="go on")


def test_other_agents_own_memories_and_other_repositories_are_left_out(machine, api):
    api.learn("lead", "A private remark", paths=[RETRIES], private=True)
    api.observe("lead", "An episode", paths=[RETRIES])
    api.learn("lead", "A customer's wish", paths=[RETRIES], user_id="c-17")
    learn(machine, api, {"*.py": RULE})
    assert read(machine, f"../other/{RETRIES}") == ""
    [_, line] = filter(None, read(machine, RETRIES).splitlines())
    assert RULE in line


PATCH = f"*** Begin Patch\n*** Add File: a.md\n+a\n*** Update File: {RETRIES}\n*** End Patch"
CAT = {"command": f"sed -n 1,80p {RETRIES}"}


@pytest.mark.parametrize(
    ("host", "moment", "fields"),
    [
        ("claude-code", "at-file", {"tool_input": {"notebook_path": RETRIES}}),
        # All that an earlier release installed.
        ("claude-code", "after-tool", {"tool_input": {"file_path": RETRIES}}),
        ("codex", "after-tool", {"tool_name": "apply_patch", "tool_input": {"command": PATCH}}),
        ("codex", "at-file", {"tool_name": "apply_patch", "tool_input": {"command": PATCH}}),
        ("codex", "before-command", {"tool_input": CAT}),
        ("copilot", "at-file", {"toolName": "apply_patch", "toolArgs": PATCH}),
        ("gemini", "at-file", {"tool_input": {"include": ["a.md", RETRIES]}}),
        ("gemini", "after-tool", {"tool_input": CAT}),
        ("cursor", "at-file", {"conversation_id": "s", "tool_input": {"file_path": RETRIES}}),
        ("muse", "before-command", {"tool_name": "read_file", "tool_input": {"path": RETRIES}}),
        ("opencode", "at-file", {"input": {"sessionID": "s", "args": {"filePath": RETRIES}}}),
    ],
)
def test_each_way_to_open_a_file(machine, api, host, moment, fields):
    create(machine.folder, RETRIES)
    learn(machine, api, {RETRIES: RULE})
    answer = json.dumps(machine.fire(host, moment, **fields))
    assert RULE in answer
    assert "deny" not in answer


def test_antigravity_hears_of_it_at_its_next_turn(machine, api):
    learn(machine, api, {RETRIES: RULE})
    session = {"conversationId": "s", "workspacePaths": [str(machine.folder)]}
    viewed = {"toolCall": {"args": {"AbsolutePath": str(machine.folder / RETRIES)}}}
    assert machine.run_hook("antigravity", "at-file", session | viewed) == {}
    assert RULE in json.dumps(machine.run_hook("antigravity", "turn", session))


def test_it_works_offline_with_queued_memories_too(laptop, gate, api):
    laptop("install", "claude-code", "--agent", "ops")
    learn(laptop, api, {RETRIES: RULE})
    gate.close()
    assert laptop.json("learn", "ops", "Taxes round down", "--path", "billing")["id"] is None
    told = read(laptop, RETRIES)
    assert told.index(RULE) < told.index("Taxes round down")


@pytest.mark.parametrize("is_online", [True, False])
def test_context_takes_files_as_they_are_typed(laptop, gate, api, is_online):
    laptop("install", "claude-code", "--agent", "ops")
    create(laptop.folder, RETRIES)
    learn(laptop, api, {"*.py": "Use type hints", "docs": "Invoices are PDFs", RETRIES: RULE})
    if not is_online:
        gate.close()

    def context(*words, **options):
        return laptop.json("context", "ops", *words, **options)["prompt_block"]

    block = context("--file", RETRIES)
    assert (block.index(RULE) < block.index("Use type hints"), "PDFs" in block) == (True, False)
    for typed in ("retries.py", RETRIES, str(laptop.folder / RETRIES)):
        assert context("--file", typed, cwd=laptop.folder / "billing") == block
    assert "PDFs" in context("are invoices PDFs", "--file", RETRIES)
    assert "outside this repository" in laptop.fails("context", "ops", "--file", "../a.py")
    assert "--file PATH" in laptop.fails("context", "ops", exit_code=2)


def test_without_the_daemon_the_server_answers(alone, api):
    alone.told("session-start")
    api.learn("lead", "Use type hints", paths=["*.py"])
    api.learn("lead", RULE, paths=[RETRIES])
    told = read(alone, RETRIES)
    assert told.index(RULE) < told.index("Use type hints")
    assert read(alone, RETRIES) == ""


@pytest.mark.parametrize("name", [name for name in HOSTS if name not in ("muse", "opencode")])
def test_install_adds_the_hook_to_an_earlier_releases_and_changes_no_other(alone, name):
    alone("install", name)
    [file] = [
        path
        for path in alone.folder.rglob("*.json")
        if path.is_file() and f"thyma-hook {name} at-file" in path.read_text()
    ]
    current = json.loads(file.read_text())
    key = "thyma" if name == "antigravity" else "hooks"
    earlier = {
        event: [entry for entry in entries if "at-file" not in json.dumps(entry)]
        for event, entries in current[key].items()
    }
    file.write_text(json.dumps(current | {key: earlier}))
    advice = alone("doctor", exit_code=1)
    assert "Missing or out of date" in advice
    assert f"thyma install {name}" in advice
    alone("install", name)
    upgraded = json.loads(file.read_text())[key]
    # Codex forgets that a hook was approved if its definition changes.
    assert all(upgraded[event][: len(entries)] == entries for event, entries in earlier.items())
    assert sum(map(len, upgraded.values())) == sum(map(len, current[key].values()))


@pytest.mark.parametrize(
    ("command", "opened"),
    [
        ("cat a.py src/b.py missing.py", ["a.py", "src/b.py"]),
        ("cd src && nl -ba b.py | sed -n '1,40p'", ["src/b.py"]),
        ("bash -lc 'head -n 5 src/{b,c}.py'", ["src/b.py", "src/c.py"]),
        ("sed -i s/a/b/ src/*.py", ["src/b.py", "src/c.py"]),
        ("rg -n 'def ' a.py src", ["a.py"]),
        ("cat > new.py <<'E'\ncat a.py\nE", ["new.py"]),
        ("echo x >> a.py 2>/dev/null", ["a.py"]),
        ("make 2>&1 | tee -a log.txt", ["log.txt"]),
        ("apply_patch <<'E'\n*** Delete File: a.py\n*** Add File: z.py\nE", ["a.py", "z.py"]),
        ("echo cat a.py; git add a.py; pytest src/b.py | tail -3; grep -r '.*' src", []),
    ],
)
def test_the_files_that_a_command_opens(tmp_path, command, opened):
    create(tmp_path, "a.py", "src/b.py", "src/c.py")
    assert opened_files(command, tmp_path) == [str(tmp_path / name) for name in opened]
