"""The spool and outbox that release 1 left, of which its server had already taken a part."""

import json
import subprocess
import sys

from tests import ROOT
from tests.support.clients import ok
from tests.support.reporting import failures

RELEASE_1 = "f68abc8"


def queue_some(stack, fact):
    assert stack.json("learn", "ops", fact)["outcome"] == "queued"
    session = {"session_id": "s", "cwd": str(stack.cwd)}
    failed = {"hook_event_name": "PostToolUseFailure", "error": "Exit code 2\nerror: boom"}
    failed |= {"tool_name": "Bash", "tool_input": {"command": "make dist"}}
    for moment, payload in (("after-tool", failed), ("prompt", {"prompt": "use bun, not npm"})):
        subprocess.run(
            [sys.executable, "-P", "-m", "thyma.hooks.entry", "claude-code", moment],
            input=json.dumps(session | payload).encode(),
            env=stack.environment,
            capture_output=True,
            check=True,
        )


def test_each_entry_is_stored_exactly_once(new_stack, folder):
    (source := folder / "source").mkdir()
    tree = subprocess.check_output(["git", "archive", RELEASE_1], cwd=ROOT)
    subprocess.run(["tar", "-x", "-C", source], input=tree, check=True)
    stack = new_stack()
    stack.environment |= {"PYTHONPATH": str(source), "THYMA_DAEMON": "off", "THYMA_AGENT": "ops"}
    stack.environment["THYMA_PROJECT"] = "default"
    stack.up()
    stack.run("down")
    queue_some(stack, "Taken before the upgrade")
    (outbox,) = stack.path.glob("guard/outbox/*.jsonl")
    taken = {path: path.read_text() for path in (outbox, stack.path / "spool.jsonl")}
    stack.up()
    stack.run("corrections")
    assert not any(path.exists() for path in taken)
    stack.run("down")
    # As if the replies had been lost.
    for path, text in taken.items():
        path.write_text(text)
    queue_some(stack, "Still waiting")

    del stack.environment["PYTHONPATH"]
    url = stack.up()
    assert stack.json("spool")["writes"] == []
    assert not any(path.exists() for path in taken)
    with stack.client(url) as api:
        written = {each["text"]: each["times_written"] for each in api.export("ops")}
        (correction,) = ok(api.get("corrections"))["corrections"]
        assert written["Taken before the upgrade"] == written["Still waiting"] == 1
        assert api.open(correction)["times_written"] == 2
        assert [each["count"] for each in failures(api)] == [2]
