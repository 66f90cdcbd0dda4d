"""Marks as a coding tool gets them: through MCP, and from the hooks in the middle of a task."""

import anyio
import pytest
from mcp import Client, StdioServerParameters

from tests.support.clients import wait_for
from tests.thyma.hooks.test_at_error import fail
from tests.thyma.hooks.test_at_file import read
from tests.thyma.mcp.test_mcp import call, use
from tests.thyma.repository.conftest import FACT, RETRIES, Repository, source
from thyma.hosts.settings import mcp_entry

POLICY = "retry/policy.py"
MOVED = f"cites `{RETRIES}`, now `{POLICY}`"
BRANCH = "learned on the unmerged branch `topic`"


@pytest.fixture
def repo(laptop):
    made = Repository(laptop.folder, laptop)
    made.git("init", "--initial-branch=main")
    made.commit({RETRIES: source("run_sync")})
    laptop("install", "claude-code", "--user")
    return made


def test_mcp_on_stdio_records_the_checkout_and_marks_by_it(repo, laptop, api):
    server = StdioServerParameters(**mcp_entry(), env=laptop.environment, cwd=laptop.folder)

    async def journey():
        async with Client(server) as client:
            saved = await use(client, "learn", text=FACT)
            assert (await use(client, "open", id=saved["id"]))["paths"] == [RETRIES]
            repo.move(RETRIES, POLICY)
            assert MOVED in (await use(client, "context", task=FACT))["prompt_block"]
            assert (await use(client, "recall", query=FACT))["memories"][0]["marks"] == [MOVED]
            assert (await use(client, "open", id=saved["id"]))["marks"] == [MOVED]

    anyio.run(journey)


def test_mcp_over_http_has_no_checkout_so_it_marks_only_branches(api):
    saved = api.learn("ops", FACT, checkout={"commit": "a" * 40, "branch": "topic"})
    assert BRANCH in call(api, "context", agent="ops", task=FACT)["prompt_block"]
    assert call(api, "recall", agent="ops", query=FACT)["memories"][0]["marks"] == [BRANCH]
    assert call(api, "open", agent="ops", id=saved["id"])["marks"] == [BRANCH]


def test_the_hooks_at_a_file_and_at_an_error_mark_too(repo, laptop, gate):
    repo.git("checkout", "-b", "topic")
    repo.commit({"new.py": ""})
    repo.learn(f"{FACT}, or it raises BackoffOverflowError")
    repo.git("checkout", "main")
    laptop.told("session-start")
    repo.move(RETRIES, POLICY)
    wait_for(lambda: laptop.files_containing(f'"paths": ["{POLICY}"]'))
    for _ in ("online", "offline"):
        laptop.session += "-at-file"
        assert f"{BRANCH}, {MOVED}]" in read(laptop, POLICY)
        laptop.session += "-at-error"
        assert f"{BRANCH}, {MOVED}]" in fail(laptop, "BackoffOverflowError: too long")
        gate.close()
