"""The home is on a small file system of its own, which another program fills."""

import errno
import os
import secrets
import subprocess
from itertools import count
from pathlib import Path

import pytest

from tests.faults.conftest import Stack
from tests.support.clients import ok, wait_for

IS_ROOT = os.geteuid() == 0


@pytest.fixture
def small_disk(folder):
    """A stack on a mount that only its processes see, and our own way into that mount."""
    disk = folder / "disk"
    disk.mkdir()
    as_user = [] if IS_ROOT else ["--user", "--map-current-user", "--keep-caps"]
    hold = 'mount -t tmpfs -o size=200m,mode=755 none "$0" && echo mounted && read _'
    command = ["unshare", *as_user, "--mount", "sh", "-c", hold, disk]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("needs the right to make a mount namespace")
        stack = Stack(disk / "home")
        as_user = [] if IS_ROOT else ["--user", "--preserve-credentials"]
        stack.launcher = ["nsenter", f"--target={holder.pid}", *as_user, "--mount"]
        yield stack, Path(f"/proc/{holder.pid}/root{disk}")
        stack.run("down", expect=None)


def fill(path):
    with path.open("ab", buffering=0) as file, pytest.raises(OSError, match="space") as caught:  # noqa: PT012
        while True:
            file.write(bytes(1 << 20))
    assert caught.value.errno == errno.ENOSPC


def test_a_full_disk_is_named_and_damages_nothing(small_disk):
    stack, disk = small_disk
    api = stack.client(stack.up())
    acknowledged = [api.learn("ops", "Acme pays Net-30")["text"]]

    def write(text):
        reply = api.post("memories", json={"agent": "ops", "type": "semantic", "text": text})
        if reply.is_success:
            acknowledged.append(text)
        return reply

    fill(disk / "filler")
    texts = (f"Fact {number} is {secrets.token_hex(8)} and more" * 100 for number in count())
    refused = wait_for(lambda: (reply := write(next(texts))).is_error and reply)
    assert (refused.status_code, refused.json()["code"]) == (507, "disk_full")
    assert "disk is full" in stack.run("learn", "ops", next(texts) * 3, expect=1).stderr
    assert api.recall("ops", "Acme")[0]["text"] == "Acme pays Net-30"
    assert "Net-30" in api.context("newcomer", "what does Acme pay?")["prompt_block"]
    assert "space" in stack.run("backup", str(stack.path / "backup.zip"), expect=1).stderr
    assert not list((disk / "home").glob("*backup.zip*"))

    # Postgres also stops by itself, when it cannot add to its journal.
    postgres = int((disk / "home/postgres/postmaster.pid").read_text().split()[0])
    (disk / "home/postgres/postmaster.pid").rename(disk / "keeps-its-block")
    os.kill(postgres, 9)
    stopped = wait_for(lambda: (reply := write(next(texts))).status_code == 503 and reply)
    assert stopped.json()["code"] == "disk_full"

    (disk / "filler").unlink()
    wait_for(lambda: write("Written once there was room").is_success, 90)
    assert api.texts("ops") == acknowledged
    assert ok(api.get("agents/ops/stats"))["counts"]["semantic"] == len(acknowledged)
    stack.run("backup", str(stack.path / "backup.zip"))
