"""A machine that used an earlier release installs this one over it, and loses nothing."""

import json
import os
import re
import subprocess
import sys

import psycopg
import pytest

from tests.faults.conftest import Stack
from tests.faults.environments import Environment, build_wheel, source_of
from tests.faults.test_backups import assert_all_there, store_something
from tests.support.clients import wait_for
from tests.support.services import self_removing_folder
from tests.thyma.files.support import RACE_RULE
from tests.thyma.stack.test_external import new_database
from thyma.shared.home import cache_dir

RELEASES = ["f68abc8"]
MEMORY_FILE = f"# Rules\n\n{RACE_RULE}\n"
QUEUED = "Invoices need a purchase order number"
# Holds the conversion of the search index after it has copied everything, before it commits.
PAUSE = """
    CREATE FUNCTION pause() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
        PERFORM pg_advisory_xact_lock(1) WHERE to_regclass('memories_passage') IS NOT NULL;
    END $$;
    CREATE EVENT TRIGGER pause ON ddl_command_start WHEN TAG IN ('CREATE FUNCTION')
        EXECUTE FUNCTION pause();
    SELECT pg_advisory_lock(1)
"""
PAUSED = "SELECT FROM pg_locks WHERE locktype = 'advisory' AND objid = 1 AND NOT granted"


class Laptop(Stack):
    """With a throwaway HOME and repository, so that `install` touches nothing real."""

    def __init__(self, folder, environment):
        super().__init__(folder / "home")
        self.folder, self.cwd = folder, folder / "shop"
        self.executable = environment.bin / "thyma"
        (folder / "person").mkdir()
        self.environment = {
            "HOME": str(folder / "person"),
            "PATH": f"{environment.bin}:{os.defpath}",
            "THYMA_CACHE": str(cache_dir()),
            **{name: value for name, value in self.environment.items() if name.startswith("THYMA")},
            "THYMA_DAEMON": "on",
        }
        subprocess.run(["git", "init", "--quiet", self.cwd], check=True)

    def fire(self, event, session, **fields):
        """Run the command that `install` wrote, as Claude Code would."""
        hooks = json.loads((self.cwd / ".claude/settings.json").read_text())["hooks"]
        payload = {"session_id": session, "cwd": str(self.cwd), "hook_event_name": event, **fields}
        return subprocess.check_output(
            hooks[event][0]["hooks"][0]["command"],
            shell=True,
            input=json.dumps(payload),
            text=True,
            cwd=self.cwd,
            env=self.environment,
        )

    def export(self, *words):
        return [json.loads(line) for line in self.run("export", *words).stdout.splitlines()]


def use_the_earlier_release(laptop):
    laptop.up()
    laptop.run("init", "default")
    laptop.stored = store_something(laptop)
    laptop.run("learn", "ops", "Die Rechnung für Müller", "--tag", "billing", "--private")
    laptop.run("observe", "ops", "Stripe returned 429 on a batch of 847 invoices")
    laptop.run("practice", "ops", "--when", "Stripe rate limits a batch", "--then", "halve it")
    trashed = laptop.json("learn", "ops", "The office plant is a fern")["id"]
    laptop.deletion = re.findall(r"thyma-chg-\w+", laptop.run("delete", trashed).stdout)[0]
    laptop.run("install", "claude-code", "codex", "--agent", "ops")
    assert "ops" in laptop.fire("SessionStart", "before")
    laptop.run("corrections", "--add", "never run make db-reset", THYMA_AGENT="ops")
    laptop.run("procedure", "record", "release", "--step", "echo released", THYMA_AGENT="ops")
    (laptop.cwd / "AGENTS.md").write_text(MEMORY_FILE)
    laptop.run("tidy", "AGENTS.md", "--agent", "ops")
    laptop.memories = laptop.export("ops")
    laptop.run("export", "ops", "-o", "../ops.jsonl")
    laptop.run("export", "--all", "-o", "../project.jsonl")
    laptop.run("backup", "../backup.zip")
    laptop.run("down")
    assert laptop.json("learn", "clerk", QUEUED)["outcome"] == "queued"
    laptop.fire("UserPromptSubmit", "before", prompt="No, use pnpm instead of npm")


@pytest.fixture(scope="module", params=RELEASES)
def laptop(request, wheel):
    with self_removing_folder() as (folder, _):
        folder.chmod(0o755)
        environment = Environment(folder / "venv")
        environment.install_thyma(build_wheel(source_of(request.param, folder / "old"), folder))
        laptop = Laptop(folder, environment)
        try:
            use_the_earlier_release(laptop)
            assert not list(environment.packages.rglob("hnsw.py"))
            environment.install_thyma(wheel)
            assert not list(environment.packages.glob("agents/*.py"))
            laptop.run("down")
            laptop.url = laptop.up()
            yield laptop
        finally:
            laptop.run("down", expect=None)


def assert_same_memories(now, before, *fields):
    """A later release may add fields."""
    assert len(now) >= len(before) > 5
    for old, new in zip(before, now, strict=False):
        wanted = fields or old
        assert {name: new[name] for name in wanted} == {name: old[name] for name in wanted}


def test_the_database_opens_whole(laptop):
    assert_same_memories(laptop.export("ops"), laptop.memories)
    assert_all_there(laptop.url, laptop.stored)
    assert "released" in laptop.run("procedure", "replay", "release").stdout
    laptop.run("undo", laptop.deletion)
    assert "fern" in laptop.run("recall", "ops", "office plant").stdout


def test_what_was_queued_is_delivered_once(laptop):
    laptop.run("spool")
    delivered = [(each["text"], each["times_written"]) for each in laptop.export("clerk")]
    assert delivered == [(QUEUED, 1)]
    laptop.fire("SessionStart", "delivering")
    wait_for(lambda: "pnpm" in laptop.run("corrections").stdout)


def test_the_installed_hooks_work(laptop):
    assert "ops" in laptop.fire("SessionStart", "after")
    assert "halve" in laptop.fire("UserPromptSubmit", "after", prompt="Stripe rate limits a batch")
    command = {"tool_name": "Bash", "tool_input": {"command": "make db-reset"}, "tool_use_id": "1"}
    assert "db-reset" in laptop.fire("PreToolUse", "after", **command)
    laptop.run("install", "claude-code", "codex")
    hooks = json.loads((laptop.cwd / ".claude/settings.json").read_text())["hooks"]
    assert len(hooks["SessionStart"]) == 1


def test_pointers_open_and_untidy(laptop):
    tidied = (laptop.cwd / "AGENTS.md").read_text()
    (pointer,) = re.findall(r"thyma-mem-\w+", tidied)
    assert "-count=20" not in tidied
    assert "-count=20" in laptop.run("open", pointer).stdout
    laptop.run("tidy", "--check", "AGENTS.md")
    laptop.run("untidy", "AGENTS.md")
    assert (laptop.cwd / "AGENTS.md").read_text() == MEMORY_FILE


@pytest.mark.parametrize("name", ["ops", "project"])
def test_exports_import(laptop, name):
    project = ("--project", laptop.json("project", "create", f"from-{name}")["id"])
    laptop.run("import", f"../{name}.jsonl", *project)
    fields = ("type", "text", "tags", "private", "created_at")
    assert_same_memories(laptop.export("ops", *project), laptop.memories, *fields)


def test_the_backup_recovers(laptop, new_stack):
    other = new_stack()
    other.run("recover", str(laptop.folder / "backup.zip"))
    url = other.up()
    now = [json.loads(line) for line in other.run("export", "ops").stdout.splitlines()]
    assert_same_memories(now, laptop.memories)
    assert_all_there(url, laptop.stored)


@pytest.mark.parametrize("release", RELEASES)
def test_the_earlier_server_searches_while_the_index_is_converted(
    release, new_stack, folder, services
):
    stack, url = new_stack(), new_database(services, f"converting_{release}")
    stack.environment["DATABASE_URL"] = url
    stack.environment["PYTHONPATH"] = str(source_of(release, folder / "source"))
    api = stack.client(stack.up())
    del stack.environment["PYTHONPATH"]
    fact = api.learn("ops", QUEUED)
    migrate = [sys.executable, "-P", "-m", "thyma_web.serve", "migrate"]
    with psycopg.connect(url, autocommit=True) as database:
        database.execute(PAUSE)
        with subprocess.Popen(migrate, env=stack.environment) as migration:
            try:
                wait_for(lambda: database.execute(PAUSED).rowcount)
                assert api.recall("ops", "invoices")[0]["id"] == fact["id"]
                # The first release's `context` reads a table that the second one renames.
                if release != RELEASES[0]:
                    assert QUEUED in api.context("ops", "purchase order number")["prompt_block"]
            finally:
                database.execute("SELECT pg_advisory_unlock(1)")
    assert migration.returncode == 0
    stack.run("down")
    assert stack.client(stack.up()).recall("ops", "invoices")[0]["id"] == fact["id"]


def test_up_says_that_the_earlier_release_is_still_running(new_stack, folder):
    stack = new_stack()
    stack.environment["PYTHONPATH"] = str(source_of(RELEASES[-1], folder / "source"))
    stack.up()
    del stack.environment["PYTHONPATH"]
    assert "The running server is Thyma 0.1.0" in stack.run("up", "--detach").stderr


def test_up_says_that_the_code_has_changed_since_the_server_started(new_stack, folder):
    stack, source = new_stack(), source_of("HEAD", folder / "source")
    stack.environment["PYTHONPATH"] = str(source)
    stack.up()
    assert "The running server" not in stack.run("up", "--detach").stderr
    for name in ("memories/recall.py", "templates/layout/document.html"):
        before = (source / name).read_text()
        (source / name).write_text(f"{before}\n")
        assert "`thyma down`, then this command again" in stack.run("up", "--detach").stderr
        (source / name).write_text(before)
    assert "The running server" not in stack.run("up", "--detach").stderr
