"""Backups, recovery, and data that another release stored."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import psycopg
import pytest

from tests import ROOT
from tests.faults.environments import source_of
from tests.support.clients import Api, ok, wait_for
from tests.thyma.stack.test_external import new_database
from thyma.shared.errors import ThymaError
from thyma.shared.home import cache_dir
from thyma.stack import backup_file, logs
from thyma.stack.account import postgres_account

INSTALL = """
import asyncio, os, sys, rattler
prefix, cache, *specs = sys.argv[1:]
async def install():
    gateway = rattler.Gateway(cache_dir=f"{cache}/repodata")
    system = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], specs, gateway=gateway, virtual_packages=system)
    await rattler.install(records, prefix, cache_dir=f"{cache}/packages", show_progress=False)
asyncio.run(install())
os._exit(0)
"""


def git(*words):
    return subprocess.check_output(["git", *words], cwd=ROOT, text=True).split()


def earlier_commits():
    """Every release, and the last commit that lacks a migration of today's."""
    parents = git("log", "-1", "--diff-filter=A", "--format=%P", "--", "*/migrations/0*.py")
    latest = parents[0] if parents else "HEAD"  # A shallow clone has no other.
    return os.environ.get("EARLIER_COMMITS", "").split() or [*git("tag", "-l", "v*"), latest]


def store_something(stack):
    """Only through commands that every release has."""
    old = stack.json("learn", "ops", "Acme pays Net-30")
    new = stack.json("learn", "ops", "Acme pays Net-45", "--replaces", old["id"])
    stack.run("close", "ops", "--title", "Billing work")
    stack.run("send", "ops", "Check the invoices", "--from", "lead")
    return {"token": stack.json("token", "create")["token"], "old": old["id"], "new": new["id"]}


def assert_all_there(url, stored):
    with Api(url, stored["token"], "default") as api:
        assert api.open({"id": stored["old"]})["id"] == stored["new"]
        assert api.recall("other", "Acme")[0]["text"] == "Acme pays Net-45"
        assert "Billing work" in api.get("agents/ops/sessions").text
        assert "Check the invoices" in api.get("inbox", params={"agent": "ops"}).text
        assert ok(api.get(f"memories/{stored['new']}/history"))["revisions"]
        assert api.learn("ops", "Written afterwards")["id"] != stored["new"]


def test_a_backup_recovers_and_overwrites_nothing(new_stack, folder, services):
    first, second = new_stack("first"), new_stack("second")
    first.up()
    stored, file = store_something(first), folder / "backup.zip"
    first.run("backup", str(file))
    assert file.stat().st_mode & 0o777 == 0o600
    assert "exists" in first.run("backup", str(file), expect=1).stderr
    assert "already holds data" in first.run("recover", str(file), expect=1).stderr
    first.run("down")

    second.run("recover", str(file))
    assert_all_there(second.up(), stored)
    assert "Written afterwards" in second.run("export", "ops").stdout
    aside = second.json("recover", str(file), "--replace")["moved_aside"]
    assert (Path(aside) / "PG_VERSION").exists()
    second.up()
    assert "Written afterwards" not in second.run("export", "ops").stdout

    external = {"DATABASE_URL": new_database(services, "recovered")}
    third = new_stack("third")
    third.run("recover", str(file), **external)
    assert "already has tables" in third.run("recover", str(file), expect=1, **external).stderr
    with psycopg.connect(external["DATABASE_URL"]) as database:
        assert database.execute("SELECT count(*) FROM memories_memory").fetchone() == (2,)


@pytest.fixture
def older_postgres(folder):
    """The URL of an empty database on Postgres 16, from conda-forge."""
    prefix = folder / "postgres16"
    specs = ["postgresql 16.*", "pgvector >=0.7"]
    subprocess.run([sys.executable, "-c", INSTALL, prefix, cache_dir(), *specs], check=True)
    account = postgres_account()
    user = {"user": account.uid, "group": account.gid, "extra_groups": []} if account else {}
    data = folder / "data16"
    data.mkdir()
    if account:
        account.chown(data)
    initdb = [prefix / "bin/initdb", "--no-sync", "-U", "thyma", "-E", "UTF8", data]
    subprocess.run(initdb, check=True, capture_output=True, cwd="/", env={}, **user)
    command = [prefix / "bin/postgres", "-D", data, "-k", data, "-h", "", "-F"]
    with subprocess.Popen(command, cwd="/", env={}, stderr=subprocess.DEVNULL, **user) as server:
        try:
            wait_for(lambda: "ready" in "".join(logs.lines_since(0, data / "postmaster.pid")))
            yield f"postgres://thyma@/postgres?host={data}"
        finally:
            server.send_signal(signal.SIGINT)


def test_a_backup_recovers_into_an_older_postgres_whole_or_not_at_all(
    new_stack, folder, older_postgres
):
    first, second, file = new_stack("first"), new_stack("second"), folder / "backup.zip"
    first.up()
    stored = store_something(first)
    first.run("learn", "ops", "SET transaction_timeout = 0;")
    first.run("backup", str(file))
    first.run("down")

    with zipfile.ZipFile(file) as whole, zipfile.ZipFile(folder / "cut.zip", "w") as cut:
        cut.writestr("database.dump", whole.read("database.dump")[:-200])
    with pytest.raises(ThymaError, match="pg_restore"):
        backup_file.restore(folder / "cut.zip", older_postgres)
    with psycopg.connect(older_postgres, autocommit=True) as database:
        assert database.info.server_version // 10000 == 16
        database.execute("CREATE VIEW projects_user AS SELECT")
        refused = second.run("recover", str(file), expect=1, DATABASE_URL=older_postgres)
        assert "already exists" in refused.stderr
        database.execute("DROP VIEW projects_user")

    second.run("recover", str(file), DATABASE_URL=older_postgres)
    assert_all_there(second.up(DATABASE_URL=older_postgres), stored)
    assert "SET transaction_timeout = 0;" in second.run("export", "ops").stdout
    second.run("backup", str(folder / "again.zip"))
    second.run("down")


@pytest.mark.parametrize("commit", earlier_commits())
def test_data_that_an_earlier_commit_stored_opens(new_stack, folder, commit):
    source = source_of(commit, folder / "source")
    stack = new_stack()
    stack.environment["PYTHONPATH"] = str(source)
    stack.up()
    assert any(source.glob("memories/__pycache__/journal.*")), "the earlier code must be what ran"
    stored = store_something(stack)
    stack.run("down")
    del stack.environment["PYTHONPATH"]
    assert_all_there(stack.up(), stored)


def test_the_stack_backs_up_daily_and_before_it_migrates_and_refuses_newer_data(new_stack):
    stack = new_stack()
    stack.up()
    backups = stack.path / "backups"
    assert not backups.exists()
    step_back = [str(ROOT / "manage.py"), "migrate", "sessions", "zero"]
    subprocess.run([sys.executable, *step_back], env=stack.environment, check=True)
    stack.run("down")
    backups.mkdir()
    for days in range(2, 9):
        (backups / f"daily-{days}.zip").touch()
        os.utime(backups / f"daily-{days}.zip", (0, time.time() - days * 86400))
    (backups / "before-upgrade-old.zip").touch()
    os.utime(backups / "before-upgrade-old.zip", (0, time.time() - 31 * 86400))

    stack.up()
    wait_for(lambda: not (backups / "before-upgrade-old.zip").exists())
    assert len(list(backups.glob("daily-*"))) == 7
    (daily,), (before,) = backups.glob("daily-20*"), backups.glob("before-upgrade-*")
    stack.run("recover", str(daily), "--check")
    with zipfile.ZipFile(before) as archive:
        assert json.loads(archive.read("manifest.json"))["thyma_backup"] == 1
        assert b"django_session" not in archive.read("database.dump")

    with psycopg.connect(stack.settings()["DATABASE_URL"]) as database:
        future = "('memories', '9999_future', now())"
        database.execute(f"INSERT INTO django_migrations (app, name, applied) VALUES {future}")
    stack.run("down")
    assert "A newer Thyma" in stack.run("up", "--detach", expect=1).stderr


def test_status_warns_until_a_failed_daily_backup_succeeds(new_stack):
    stack = new_stack()
    stack.up()
    stack.run("down")
    (stack.path / "backups").mkdir()
    latest = stack.path / "backups" / "daily-1.zip"

    def restart_after_a_backup_of(size):
        with latest.open("wb") as sparse:
            sparse.truncate(size)
        os.utime(latest, (0, time.time() - 2 * 86400))
        stack.run("down")
        stack.up()

    restart_after_a_backup_of(2 * shutil.disk_usage(stack.path).free)
    (warning,) = wait_for(lambda: stack.json("status")["warnings"])
    assert "The daily backup failed" in warning
    restart_after_a_backup_of(0)
    wait_for(lambda: not stack.json("status")["warnings"])
