"""Far past each stated limit, the refusal names it, under a cap on memory and on CPU time."""

import re
import resource
import subprocess
from contextlib import contextmanager

import psutil
import pytest

from tests.faults.conftest import Stack
from tests.support.clients import THYMA
from tests.support.services import self_removing_folder

MIB = 1024 * 1024
# CPU time, not the clock's, so that a busy machine fails nothing.
CPU_SECONDS = 2
SPARE_BYTES = 300 * MIB
# Just inside a request, and costly for redaction if that came first.
LONG = "key=a " * 600_000
FACT = {"agent": "ops", "type": "semantic", "text": "A fact"}
NOTE = FACT | {"type": "note", "title": "A title"}
REQUESTS = {
    "fact": ("memories", FACT | {"text": LONG}, "16 KiB"),
    "rule": ("memories", {"agent": "ops", "type": "procedural", "when": LONG, "then": "a"}, "KiB"),
    "note": ("memories", NOTE | {"text": LONG}, "256 KiB"),
    "title": ("memories", NOTE | {"title": LONG}, "300"),
    "tags": ("memories", FACT | {"tags": [f"t{n}" for n in range(300_000)]}, "20"),
    "tag": ("memories", FACT | {"tags": [LONG]}, "64"),
    "name": ("memories", FACT | {"agent": "a" * 3 * MIB}, "64"),
    "batch": ("memories/batch", {"memories": [FACT] * 60_000}, "1,?000"),
    "import": ("imports", {"agent": "ops", "records": [{}] * 900_000}, "500"),
    "task": ("context", {"agent": "ops", "task": LONG}, "16 KiB"),
    "query": ("recall", {"agent": "ops", "query": LONG}, "16 KiB"),
    "session": ("agents/ops/close", {"title": LONG}, "200"),
    "message": ("messages", {"to": "ops", "from": "lead", "text": LONG}, "16 KiB"),
    "request": ("memories", FACT | {"text": LONG * 3}, "4 MiB"),
}


@pytest.fixture(scope="module")
def stack():
    with self_removing_folder() as (path, _):
        path.chmod(0o755)
        stack = Stack(path / "home")
        try:
            stack.url = stack.up()
            stack.api = stack.client(stack.url)
            stack.api.learn("ops", "Before the cap")
            stack.web = psutil.Process(stack.pids()["web"])
            most = stack.web.memory_info().data + SPARE_BYTES
            stack.web.rlimit(resource.RLIMIT_DATA, (most, most))
            stack.launcher = ["prlimit", f"--data={SPARE_BYTES}", f"--cpu={CPU_SECONDS * 2}"]
            yield stack
        finally:
            stack.run("down", expect=None)


@contextmanager
def quickly(stack):
    before = sum(stack.web.cpu_times()[:2])
    yield
    assert sum(stack.web.cpu_times()[:2]) - before < CPU_SECONDS
    assert stack.api.texts("ops") == ["Before the cap"]


def assert_names(reply, limit):
    assert reply.status_code in (400, 413, 422), reply.text[:300]
    assert re.search(limit, reply.json()["message"][:400]), reply.text[:400]
    assert len(reply.text) < 1000


@pytest.mark.parametrize("name", REQUESTS)
def test_the_server_refuses(stack, name):
    path, body, limit = REQUESTS[name]
    with quickly(stack):
        assert_names(stack.api.post(path, json=body), limit)


def test_the_server_refuses_a_gigabyte_of_unstated_length_and_deep_nesting(stack):
    with quickly(stack):
        assert_names(stack.api.post("memories", content=(bytes(MIB) for _ in range(1024))), "4 MiB")
        assert_names(stack.api.post("memories", content=b"[" * 3 * MIB), "nested too deeply")


@pytest.mark.parametrize(
    ("words", "start", "limit"),
    [
        (["tidy", "FILE", "--agent", "ops"], "- a", "4 MiB"),
        (["import", "FILE", "--agent", "ops"], "a", "4 MiB"),
        (["import", "FILE", "--agent", "ops"], '[{"text": "', "4 MiB"),
        (["import", "FILE", "--agent", "ops"], 'text,tags\n"', "4 MiB"),
        (["compact", "ops", "--apply", "FILE"], "{", "4 MiB"),
        (["tidy", "AGENTS.md", "--agent", "ops", "--apply", "FILE"], "{", "4 MiB"),
        (["learn", "ops", "-"], "a", "MiB|KiB"),
        (["guard", "-"], "a", "MiB|KiB"),
        (["recover", "FILE", "--check"], "PK", "damaged"),
    ],
)
def test_the_cli_refuses_ten_gigabytes(stack, words, start, limit):
    (stack.cwd / "AGENTS.md").write_text("- A rule\n")
    huge = stack.cwd / "huge"
    with huge.open("w") as file:
        file.write(start + "a" * 9 * MIB)
        file.truncate(10_000 * MIB)
    command = [*stack.launcher, THYMA, *(str(huge) if w == "FILE" else w for w in words)]
    with huge.open() as stdin:
        done = subprocess.run(
            command, stdin=stdin, capture_output=True, cwd=stack.cwd, env=stack.environment
        )
    assert done.returncode == 1, done.stderr[-600:]
    assert re.search(limit, done.stderr.decode()), done.stderr[-600:]
