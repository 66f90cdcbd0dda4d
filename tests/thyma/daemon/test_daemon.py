import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

import thyma
from tests.support.clients import wait_for
from tests.support.machine import Machine
from thyma.daemon import wire
from thyma.hosts.settings import hook_command
from thyma.shared.home import home_dir

NEW_SESSION = {"session_id": "new"}


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def is_denied(machine, command):
    return "deny" in str(machine.fire("claude-code", "before-command", command=command))


@contextmanager
def daemon_that_never_replies(home, monkeypatch, *, hangs=False):
    """It takes one request, and then hangs or dies."""
    monkeypatch.chdir(home / "daemon")
    Path("socket").unlink(missing_ok=True)

    def take_request():
        connection = listener.accept()[0]
        connection.sendall(b"+")
        while connection.recv(65536):
            pass
        return connection if hangs else connection.close()

    with socket.socket(socket.AF_UNIX) as listener, ThreadPoolExecutor() as pool:
        listener.bind("socket")
        listener.listen()
        listener.settimeout(30)
        taken = pool.submit(take_request)
        yield
        if connection := taken.result():
            connection.close()


@pytest.mark.parametrize("kind", ["C", "Perl", "Python"])
def test_each_relay_outlasts_a_stopped_and_a_frozen_daemon_and_garbage(
    team, api, tmp_path, monkeypatch, kind
):
    api.learn("lead", "Never deploy on Fridays ✓", pinned=True)
    # Too long for a socket's address, and hard to quote.
    home = tmp_path / ('it\'s a "long" $name @é ' * 5)
    machine = Machine(tmp_path, home, THYMA_URL=team.url, THYMA_TOKEN=api.token).join(team)
    build = f"from thyma.daemon.relays import install_relay; print(install_relay(({kind!r},)))"
    try:
        built = subprocess.check_output([sys.executable, "-c", build], env=machine.environment)
        if kind == "C" and not shutil.which("cc", path=os.defpath):
            pytest.skip("needs a C compiler")
        assert built.decode().strip() == kind
        os.kill(machine.daemon_pid(), signal.SIGKILL)
        assert "Fridays ✓" in machine.told("session-start")
        daemon = machine.daemon_pid()
        assert not has_ended(daemon)
        large = machine.payload("session-start", session_id="large", padding="x" * 1_000_000)
        assert "Fridays ✓" in json.dumps(
            machine.run_hook("codex", "session-start", large), ensure_ascii=False
        )

        for garbage in (
            b"",
            b"\xff\0\0{",
            b"[]",
            b"{}",
            b'{"session_id": 1, "cwd": []}',
            b"[" * 10**5,
        ):
            assert machine.run_hook("claude-code", "prompt", garbage) == {}
        os.kill(daemon, signal.SIGSTOP)
        assert "Fridays" in str(machine.run_hook("codex", "session-start", large | NEW_SESSION))
        assert is_denied(machine, "git reset --hard")
        assert not is_denied(machine, "git status")
        if kind == "C":
            assert "thyma daemon stop" in machine("doctor", exit_code=1)
        machine("daemon", "stop")
        with daemon_that_never_replies(home, monkeypatch):
            assert is_denied(machine, "git reset --hard")
    finally:
        machine("daemon", "stop")
    wait_for(lambda: has_ended(daemon))
    assert not (home / "logs").exists()


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")
def test_opencodes_plugin_denies_while_the_daemon_hangs_over_the_request(laptop, monkeypatch):
    laptop("install", "opencode")
    laptop("daemon", "stop")
    plugin = shutil.copy(laptop.folder / ".opencode/plugins/thyma.js", laptop.folder / "thyma.mjs")
    script = f"""
        const {{ Thyma }} = await import({json.dumps(str(plugin))});
        const hooks = await Thyma({{ directory: process.cwd() }});
        const args = {{ command: "git reset --hard" }};
        await hooks["tool.execute.before"]({{ tool: "bash", sessionID: "s" }}, {{ args }})
            .catch((error) => console.log(error.message));
    """
    node = [shutil.which("node"), "--input-type=module", "-e", script]
    with daemon_that_never_replies(laptop.home, monkeypatch, hangs=True):
        printed = subprocess.check_output(node, cwd=laptop.folder, env=laptop.environment)
    assert b"Thyma denied this command" in printed


def test_the_daemon_answers_a_relay_of_release_1_and_rebuilds_it(laptop, monkeypatch):
    laptop("install", "claude-code")
    laptop("daemon", "stop")
    relay = laptop.home / "bin" / "thyma-hook"
    relay.write_text(old := f'#!/bin/sh\nexec {sys.executable} -m thyma.hooks.entry "$@"\n')
    relay.with_name("relay.json").write_text('{"version": 1, "kind": "C", "recipe": "of then"}')
    assert is_denied(laptop, "git reset --hard")
    wait_for(lambda: relay.read_bytes() != old.encode())
    assert is_denied(laptop, "git reset --hard")

    monkeypatch.setenv("THYMA_HOME", str(laptop.home))
    request = wire.encode(["hook", "ping", "ping"], {}, b"{}")
    assert wire.ask(request, 10, alive_seconds=10) == b'{"pong": true}\n'


def test_a_damaged_copy_does_not_switch_the_guard_off(alone, gate):
    alone("corrections")
    gate.close()
    (state,) = alone.home.glob("copies/*/*/experience.json")
    state.write_text('{"version": 1, "corrections": [{}]}')
    assert is_denied(alone, "git reset --hard")
    (alone.home / "logs" / "daemon.log").unlink()


def test_a_committed_hook_is_silent_for_a_teammate_without_thyma(tmp_path):
    for command in (
        hook_command("copilot", "prompt"),
        hook_command("codex", "stop", any_shell=True),
    ):
        environment = {"HOME": str(tmp_path), "PATH": os.defpath}
        done = subprocess.run(
            command, shell=True, env=environment, input=b"{}", capture_output=True
        )
        assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    never_connected = Machine(tmp_path)
    assert never_connected.told("session-start") == ""
    assert not never_connected.home.exists()


def test_it_restarts_after_an_upgrade_remembers_sessions_and_exits_when_idle(laptop, api, tmp_path):
    api.learn("lead", "Never deploy on Fridays", pinned=True)
    package = shutil.copytree(Path(thyma.__file__).parent, tmp_path / "site" / "thyma")
    laptop.environment["PYTHONPATH"] = str(package.parent)
    assert "Fridays" in laptop.told("session-start")
    old = laptop.daemon_pid()
    (package / "__init__.py").write_text('__version__ = "99.0"\n')
    wait_for(lambda: has_ended(old))

    assert laptop.told("prompt", prompt="hello") == ""
    assert laptop.json("daemon", "status")["version"] == "99.0"
    laptop("daemon", "stop")
    laptop.run_hook("codex", "stop", laptop.payload("stop"), THYMA_DAEMON_IDLE="1s")
    wait_for(lambda: has_ended(laptop.daemon_pid()))
    assert laptop.json("daemon", "status") == {"running": False}


def test_context_through_the_daemon_is_the_same_and_imports_almost_nothing(laptop, api):
    api.learn("lead", "Invoices go out through Stripe \x1b[31m é")
    direct = laptop("context", "ops", "send invoices through Stripe")
    assert json.loads(direct)["memory_count"] == 1
    wait_for((laptop.home / "daemon" / "socket").exists)
    done = laptop.run("context", "ops", "send invoices through Stripe", PYTHONPROFILEIMPORTTIME="1")
    assert done.stdout == direct
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert not imported & {"click", "json", "http.client", "socket"}
    assert "not a valid agent name" in laptop.fails("context", "no/name", "a task")


@pytest.mark.parametrize("variables", [{}, {"XDG_DATA_HOME": "/data"}, {"THYMA_HOME": "~/other"}])
def test_the_quick_way_to_the_daemons_folder_agrees_with_the_home(monkeypatch, variables):
    monkeypatch.setattr(os, "environ", {"HOME": "/home/somebody"} | variables)
    assert wire.daemon_folder() == str(home_dir() / "daemon")
