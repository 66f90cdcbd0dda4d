"""One stack, in the least convenient of homes, put through a machine's life."""

import os
import signal
import socket
import stat
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import psycopg
import pytest

from tests import ROOT
from tests.support.clients import wait_for
from tests.thyma.stack.homes import Home, finished, is_alive, wait_until_gone
from thyma.stack import logs

FACT = "Die Rechnung für Müller ist am Dienstag fällig"
CHILDREN = {"postgres", "redis", "web", "worker", "beat"}


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    root = tmp_path_factory.mktemp("stack")
    work = root / "work"
    (work / "agents").mkdir(parents=True)
    (work / "agents" / "__init__.py").write_text("raise SystemExit('the wrong agents')")
    path = root / ("a long, odd name's é " * 5).strip() / "home"
    path.mkdir(mode=0o700, parents=True)
    (path / "server.json").write_text('{"THYMA_WEB_THREADS": "6"}')
    home = Home(path, cwd=work, LANG="xx_XX.UTF-8", LC_ALL="xx_XX.UTF-8", PATH=os.defpath)
    try:
        home.banner = home.run("up", "--detach", "--port", "0").stdout
        home.run("learn", "clerk", FACT)
        yield home
    finally:
        home.run("down")


@pytest.fixture
def stack(started):
    if "supervisor" not in started.pids():
        started.run("up", "--detach")
    return started


def recalls_the_fact(home, **environment):
    found = home.json("recall", "clerk", "Müller Rechnung", **environment)["memories"]
    return FACT in [memory["text"] for memory in found]


def test_the_banner_works_as_printed(stack):
    commands = [line for line in stack.banner.splitlines() if line.startswith("  ")]
    environment = {k: v for k, v in stack.environment.items() if k != "THYMA_HOME"}
    script = "\n".join([*commands, "thyma status"])
    shell = subprocess.run(["sh", "-ec", script], env=environment, capture_output=True, text=True)
    assert shell.returncode == 0, shell.stderr
    assert '"has_context": true' in shell.stdout


def test_status_describes_the_stack(stack):
    report = stack.json("status")
    assert report["running"] is True
    assert report["project"]
    assert report["search"]["mode"] in {"hybrid", "keyword"}
    assert Path(report["data"], "PG_VERSION").is_relative_to(stack.path)
    assert {process["name"] for process in report["processes"]} == CHILDREN | {"supervisor"}


def test_only_the_web_port_is_open_and_only_on_loopback(stack):
    port = urlsplit(stack.json("status")["url"]).port
    ours = [process for process in stack.all_processes() if process.uids().real == os.getuid()]
    connections = [each for process in ours for each in process.net_connections("tcp")]
    assert {tuple(c.laddr) for c in connections if c.status == "LISTEN"} == {("127.0.0.1", port)}
    with psycopg.connect(stack.settings()["DATABASE_URL"]) as database:
        assert database.execute("SHOW listen_addresses").fetchone() == ("",)


def test_secrets_and_sockets_are_private_and_other_settings_are_kept(stack):
    sockets = Path(urlsplit(stack.settings()["REDIS_URL"]).path).parent
    modes = [
        stat.S_IMODE(p.stat().st_mode) for p in (stack.path / "server.json", stack.path, sockets)
    ]
    assert modes == [0o600, 0o700, 0o700]
    assert stack.settings()["THYMA_WEB_THREADS"] == "6"


def test_manage_py_finds_the_stack(stack):
    manage = ROOT / "manage.py"
    subprocess.run(
        [sys.executable, manage, "migrate", "--check"], env=stack.environment, check=True
    )
    no_psql = stack.environment | {"PATH": "/nonexistent"}
    shell = [sys.executable, manage, "dbshell", "--", "-Atc", "SHOW shared_buffers"]
    assert subprocess.check_output(shell, env=no_psql) == b"64MB\n"


def test_postgres_is_durable_reads_all_letters_and_logs_no_values(stack):
    with psycopg.connect(stack.settings()["DATABASE_URL"], autocommit=True) as database:
        assert database.execute("SHOW fsync").fetchone() == ("on",)
        database.execute("CREATE EXTENSION IF NOT EXISTS pg_trgm")
        assert database.execute("SELECT similarity('счёт', 'счёт')").fetchone() == (1,)
        with pytest.raises(psycopg.DataError, match="confidential"):
            database.execute("SELECT 'confidential'::int")
    log = (stack.path / "logs" / "postgres.log").read_text()
    assert "ready to accept connections" in log
    assert "confidential" not in log


def test_a_log_that_outgrows_its_limit_keeps_its_newest_part(stack):
    log = stack.path / "logs" / "beat.log"
    with log.open("a") as file:
        file.write("x" * 2 * logs.MAX_BYTES + "newest")
    wait_for(lambda: log.stat().st_size < logs.MAX_BYTES)
    older = log.with_suffix(".log.1")
    wait_for(lambda: "newest" in older.read_text() + log.read_text())
    assert older.stat().st_size <= logs.MAX_BYTES + 1000


def test_a_second_up_says_so_and_changes_nothing(stack, taken_port):
    before = stack.pids()
    again = stack.run("up", "--port", str(taken_port))
    assert "already running" in again.stdout
    assert "not applied" in again.stderr
    assert "The running server" not in again.stderr
    assert stack.pids() == before


def test_up_replaces_a_revoked_local_token_without_a_restart(stack):
    before = stack.pids()
    stack.run("token", "revoke", stack.json("whoami")["token_id"])
    assert "was revoked. Run `thyma up`" in stack.run("dashboard", "--print", expect=1).stderr
    assert stack.json("up")["sign_in_url"]
    assert recalls_the_fact(stack)
    assert stack.pids() == before


def test_writes_go_on_while_redis_is_down_and_the_jobs_catch_up_by_themselves(stack):
    redis = stack.pids()["redis"]
    os.kill(redis, signal.SIGSTOP)
    try:
        for terms in ("Net-30", "Net-45"):
            stack.run("learn", "billing", f"Acme Corp payment terms are {terms}")
        assert stack.json("context", "billing", "Acme's payment terms")["memory_count"] == 2
    finally:
        os.kill(redis, signal.SIGKILL)
    with psycopg.connect(stack.settings()["DATABASE_URL"], autocommit=True) as database:
        wait_for(lambda: database.execute("SELECT 1 FROM memories_notice WHERE is_due").fetchone())
        assert database.execute("SELECT max(queued_at) FROM thyma_web_jobrecord").fetchone()[0]
    assert "1 unresolved conflict" in stack.json("context", "billing", "a task")["notice"]


def test_every_child_is_restarted_after_kill_9(stack):
    before = stack.pids()
    for name in CHILDREN:
        os.kill(before[name], signal.SIGKILL)

    def all_are_new():
        now = stack.pids()
        return all(now.get(name, before[name]) != before[name] for name in CHILDREN)

    wait_for(all_are_new)
    assert recalls_the_fact(stack)
    assert stack.pids()["supervisor"] == before["supervisor"]


def test_after_kill_9_nothing_is_left_and_racing_calls_restart_the_same_stack(stack, dead_port):
    settings, processes = stack.settings(), stack.all_processes()
    processes[0].kill()
    wait_until_gone(processes)
    assert stack.json("status", expect=3)["running"] is False
    # As after a reboot: the number in Postgres's lock file is now another process's.
    owner = (stack.path / "postgres").stat().st_uid
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, user=owner, cwd="/") as bystander:
        (stack.path / "postgres" / "postmaster.pid").write_text(f"{bystander.pid}\n")
        elsewhere = f"postgres://127.0.0.1:{dead_port}/another_project"
        calls = [stack.spawn("recall", "clerk", "Müller", DATABASE_URL=elsewhere) for _ in range(3)]
        assert all(FACT in finished(call).stdout for call in calls)
        assert bystander.poll() is None
    assert stack.settings() == settings


def test_down_also_ends_children_that_lost_their_watchdogs(stack):
    processes = stack.all_processes()
    supervisor, named = processes[0], stack.pids().values()
    supervisor.suspend()
    for watchdog in [child for child in supervisor.children() if child.pid not in named]:
        watchdog.kill()
    supervisor.kill()
    wait_until_gone([supervisor])
    assert any(is_alive(process) for process in processes)
    stack.run("down")
    wait_until_gone(processes)
    assert "thyma up" in stack.run("recall", "clerk", "Müller", expect=3).stderr


def test_a_stranger_on_the_remembered_port_is_named_and_gets_no_token(started):
    started.run("down")
    port = urlsplit(started.json("status", expect=3)["url"]).port
    with socket.create_server(("127.0.0.1", port)) as stranger:
        assert f"Port {port}" in started.run("up", expect=1).stderr
        started.run("status", expect=3)
        started.run("recall", "clerk", "Müller", expect=3)
        stranger.setblocking(False)
        with pytest.raises(BlockingIOError):
            stranger.accept()


def test_ctrl_c_stops_a_foreground_stack_for_good(started):
    # A suite that a script runs in the background ignores Ctrl-C, and its children would too.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    started.run("down")
    foreground = started.spawn("up")
    assert "is running at" in foreground.stdout.readline()
    assert recalls_the_fact(started)
    processes = psutil.Process(foreground.pid).children(recursive=True)
    foreground.send_signal(signal.SIGINT)
    finished(foreground)
    wait_until_gone(processes)
    started.run("recall", "clerk", "Müller", expect=3)
    assert started.json("down")["was_running"] is False
