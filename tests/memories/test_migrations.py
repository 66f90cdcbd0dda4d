"""The migrations that repair and convert what the first release could store."""

import subprocess
import sys
from collections import Counter
from importlib import import_module

import pytest

from tests import ROOT
from tests.thyma.stack.test_external import new_database

MANAGE = ROOT / "manage.py"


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
    own = user.tokens.create(secret_hash="a", name="laptop", personal=True)
    for name in ("Coding tools on laptop", "Billing bot"):
        user.tokens.create(secret_hash=name, name=name, project=project, parent=own)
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
    reaching = ada.user.tokens.filter(with_personal=True).order_by("id")
    assert [token.name for token in reaching] == ["laptop", "Coding tools on laptop"]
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


def index_then_migrate():
    import numpy as np
    from django.core.management import call_command
    from django.db import connection, transaction
    from django.db.migrations.executor import MigrationExecutor
    from django.utils import timezone

    from memories import search
    from memories.models import Chunk, Memory
    from memories.models.memory import Content
    from memories.search import embedder, keywords, vectors
    from thyma.shared.text.terms import terms

    model = MigrationExecutor(connection).migrate([("memories", "0010_imports")]).apps.get_model
    project = model("projects", "Project").objects.create(name="shop")
    agent = project.agents.create(name="ops", key="ops")
    partition, encoder = search.Partition(project.pk), embedder.current()
    texts = ["Dogs stay on a leash, all dogs", "Refunds need approval", "Dogs bite", "Cats purr"]
    for number, text in enumerate(texts):
        live = text != "Dogs bite"
        memory = project.memories.create(
            public_id=f"thyma-mem-{number:010}",
            agent=agent,
            type="semantic",
            body=text,
            content_hash=Content(text).hash,
            deleted_at=None if live else timezone.now(),
        )
        entry = model("memories", "IndexEntry").objects.create(
            memory=memory,
            project_id=project.pk,
            format=1,
            content_hash=memory.content_hash,
            live=live,
            model=encoder.label,
            complete=True,
            due_at=timezone.now(),
        )
        model("memories", "Embedding").objects.create(
            entry=entry,
            chunk=0,
            vector=encoder.encode(text).vector.astype("<f2").tobytes(),
            tokens=b"",
        )
        if live:
            sketches = model("memories", "Sketch").objects
            sketches.create(entry=entry, chunk=0, space=partition.key(encoder.label), bits="0")
            for term, count in Counter(["", *terms(text)]).items():
                model("memories", "Posting").objects.create(
                    term=partition.key(term),
                    memory=memory,
                    passage=0,
                    occurrences=count,
                    passage_length=len(terms(text)),
                )
    import_module("memories.migrations.0023_full_text_search").BATCH = 2
    call_command("migrate", verbosity=0)

    scope = search.Scope([partition], Memory.objects.all())
    dogs, _, trashed, cats = memories = list(Memory.objects.order_by("pk"))
    assert keywords.frequencies(scope, ["dog", "cat"]).of_term == {"dog": 1, "cat": 1}
    assert np.allclose(
        vectors.first_chunk_vector(cats.pk)[1], encoder.encode(cats.body).vector, atol=1e-3
    )
    assert Chunk.objects.get(space=None).entry_id == trashed.pk
    queries = ("dogs", "may I bring my puppy?", "approval of refunds")
    converted = [search.search(scope, query, limit=5) for query in queries]
    assert converted[1][0].memory_id == dogs.pk
    assert search.status([project.pk]).pending == 0
    with transaction.atomic():
        search.index([memory for memory in memories if memory.is_live])
    assert [search.search(scope, query, limit=5) for query in queries] == converted


@pytest.mark.parametrize("check", ["store_then_migrate", "index_then_migrate"])
def test_a_store_of_the_first_release_is_repaired_and_converted(
    services, server_environment, check
):
    """In a process of its own, since its database starts at the first release's schema."""
    done = subprocess.run(
        [sys.executable, MANAGE, "shell", "-c", f"from {__name__} import {check}; {check}()"],
        env=server_environment | {"DATABASE_URL": new_database(services, check)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
