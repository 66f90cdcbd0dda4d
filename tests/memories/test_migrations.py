"""The migrations that repair what the first release could store."""

import subprocess
import sys

from tests import ROOT
from tests.thyma.stack.test_external import new_database

MANAGE = ROOT / "manage.py"

STORE_THEN_MIGRATE = """
from tests.memories.test_migrations import store_then_migrate
store_then_migrate()
"""


def store_as_the_first_release_did():
    from django.db import connection
    from django.db.migrations.executor import MigrationExecutor
    from django.utils import timezone

    from memories.models.memory import Content

    release = [("memories", "0010_imports"), ("agents", "0004_agent_added_by")]
    model = MigrationExecutor(connection).migrate(release).apps.get_model
    user = model("projects", "User").objects.create(username="ada")
    project = model("projects", "Project").objects.create(name="shop")
    project.memberships.create(user=user, role="member")
    agents = {name: project.agents.create(name=name, key=name) for name in ("ops", "eu", "us")}

    def note_revision(memory):
        change = project.changes.create(action="write", user=user)
        memory.revisions.create(change=change, event="created", version=1, state={})

    def write(name, text, agent="ops", **fields):
        memory = project.memories.create(
            public_id=f"thyma-mem-{name * 10}",
            agent=agents[agent],
            type="semantic",
            body=text,
            content_hash=Content(text).hash,
            **fields,
        )
        note_revision(memory)
        return memory

    def replace(old, new):
        old.deleted_at, old.successor = timezone.now(), new
        old.save()
        note_revision(old)

    a, b, c = write("a", "Acme pays late"), write("b", "Acme pays early"), write("c", "Acme pays")
    for old, new in ((c, b), (b, a), (a, b)):
        replace(old, new)
    d, e = write("d", "Globex prepays"), write("e", "Globex never pays")
    replace(e, d)
    replace(d, e)
    write("f", "Globex prepays")
    secret = write("g", "Initech is going bust", private=True)
    copy = write("h", secret.body, "eu", original=secret, follows_original=True)
    write("j", secret.body, "us", original=copy, follows_original=True)
    trashed = write("q", "Initech is late", "eu", original=secret, follows_original=True)
    type(trashed).objects.filter(pk=trashed.pk).update(deleted_at=trashed.created_at)
    tidied = {
        "k": ["CLAUDE.local.md"],
        "m": [".claude/projects/shop/memory/MEMORY.md"],
        "n": ["CLAUDE.local.md", "AGENTS.md"],
        "p": ["tracked.local.md"],
    }
    for name, files in tidied.items():
        note = write(name, f"Rule {name}", source="tidy")
        for line, file in enumerate(files):
            note.moved_from.create(line=line, path=f"/home/ada/{file}")
    project.files.create(user=user, path="/home/ada/tracked.local.md", tracked=True, sizes={})


def store_then_migrate():
    import pytest
    from django.core.management import call_command
    from django.db import IntegrityError

    from memories.access import live, resolve_memory
    from memories.models import Memory
    from memories.recall import recall
    from projects.access import Caller, access_project
    from projects.models import User

    store_as_the_first_release_did()
    call_command("migrate", verbosity=0)
    ada = access_project(Caller(user=User.objects.get()), "shop")
    resolved = [resolve_memory(ada, f"thyma-mem-{name * 10}").public_id[-1] for name in "abcde"]
    assert "".join(resolved) == "aaaff"
    found = recall(ada, "eu", "Acme", limit=5).found
    assert [each.memory.text for each in found] == ["Acme pays late"]
    assert sorted(memory.public_id[-1] for memory in live(ada)) == list("afgkmnp")
    assert sorted(memory.public_id[-1] for memory in live(ada).filter(private=True)) == list("gkm")
    assert Memory.objects.get(public_id__endswith="q" * 10).private
    a, b = Memory.objects.order_by("id")[:2]
    with pytest.raises(IntegrityError, match="would succeed itself"):
        Memory.objects.filter(pk=a.pk).update(successor=b)


def test_cycles_are_broken_and_copies_of_private_memories_withdrawn(services, server_environment):
    """In a process of its own, since its database starts at the first release's schema."""
    done = subprocess.run(
        [sys.executable, MANAGE, "shell", "-c", STORE_THEN_MIGRATE],
        env=server_environment | {"DATABASE_URL": new_database(services, "first_release")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
