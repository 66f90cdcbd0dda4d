"""schemathesis sends what the OpenAPI schema allows, and what it does not. Nothing may be a 500."""

import os
import subprocess
import sys
from pathlib import Path

from tests.support.clients import ok

EXAMPLES = os.environ.get("SCHEMATHESIS_EXAMPLES", "5")
# Streams and long polls never end, and the demo takes no input.
LEFT_OUT = "/stream$|/inbox$|/demo$"
# With random names, few requests would get past the first check. And it must not revoke its own
# token, take its own project off Pro, or erase the memory that other routes need.
CONFIG = """
[parameters]
"path.project" = "default"
"path.agent" = "ops"
"path.memory_id" = "{memory}"
"path.token_id" = "{token}"
"body.agent" = "ops"
"body.to" = "ops"

[[operations]]
include-path-regex = "/admin/"
parameters = {{"path.project" = "other"}}

[[operations]]
include-path-regex = "/purge$"
parameters = {{"path.memory_id" = "{doomed}"}}
"""


def test_no_request_makes_the_server_fail(new_stack, folder):
    stack = new_stack()
    url = stack.up()
    api = stack.client(url)
    api.learn("ops", "Makes the agent")
    ok(api.post("/projects", json={"name": "other"}))
    config = CONFIG.format(
        memory=api.learn("kept", "A fact")["id"],
        doomed=api.learn("kept", "Another fact")["id"],
        token=stack.json("token", "create")["id"],
    )
    (folder / "schemathesis.toml").write_text(config)
    done = subprocess.run(
        [
            *(Path(sys.executable).with_name("schemathesis"), "run", f"{url}/api/v1/openapi.json"),
            *("--checks=not_a_server_error", "--phases=fuzzing", "--seed=1", "--max-redirects=0"),
            *(f"--max-examples={EXAMPLES}", f"--exclude-path-regex={LEFT_OUT}"),
            *("--generation-database=none", "--suppress-health-check=all", "--no-color"),
            f"--header=Authorization: Bearer {api.token}",
        ],
        cwd=folder,
        env=stack.environment | {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"},
        capture_output=True,
        text=True,
    )
    print(done.stdout)
    assert done.returncode == 0, (stack.path / "logs/web.log").read_text()[-6000:] + done.stderr
    assert "Rate limited" not in done.stdout
    assert ok(api.get("plan"))["plan"] == "pro"
    assert len(ok(api.get("changes"))["changes"]) > 3, "its requests must reach the store"
