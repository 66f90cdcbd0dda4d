"""Forbid cycles of successors, and repair what the first release could store."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from textwrap import wrap
from typing import Any

from django.apps.registry import Apps
from django.db import migrations
from django.db.models import Max, Q
from django.utils import timezone

from thyma.shared.text.terms import han_characters, terms

FORBID_CYCLES = """
    CREATE FUNCTION memories_refuse_cycle() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
        IF EXISTS (
            WITH RECURSIVE chain (id) AS (
                SELECT NEW.successor_id
                UNION SELECT successor_id FROM memories_memory JOIN chain USING (id)
            )
            SELECT FROM chain WHERE id = NEW.id
        ) THEN
            RAISE check_violation USING MESSAGE = NEW.public_id || ' would succeed itself';
        END IF;
        RETURN NULL;
    END $$;
    CREATE TRIGGER no_successor_cycle AFTER INSERT OR UPDATE OF successor_id ON memories_memory
    FOR EACH ROW WHEN (NEW.successor_id IS NOT NULL) EXECUTE FUNCTION memories_refuse_cycle();
"""

SET_AUTHORS = """
    UPDATE memories_memory SET author_id = first.user_id FROM (
        SELECT DISTINCT ON (memory_id) memory_id, user_id
        FROM memories_revision revision JOIN memories_change ON memories_change.id = change_id
        WHERE user_id IS NOT NULL ORDER BY memory_id, revision.id
    ) first WHERE first.memory_id = memories_memory.id
"""


def find_cycles(successors: dict[int, int]) -> Iterator[list[int]]:
    visited: set[int] = set()
    for start in successors:
        path, key = [], start
        while key in successors and key not in visited:
            visited.add(key)
            path.append(key)
            key = successors[key]
        if key in path:
            yield path[path.index(key) :]


def save_repair(apps: Apps, memory: Any, event: str) -> None:
    """With a revision, so that its history, undo and the machines' copies all see it."""
    memory.version += 1
    memory.save()
    change = apps.get_model("memories", "Change").objects.create(
        project_id=memory.project_id, action="repair", memory_count=1
    )
    fields = ("content_hash", "tags", "private", "pinned", "successor_id", "follows_original")
    state = {name: getattr(memory, name) for name in (*fields, "times_written", "trash_reason")}
    state |= {"deleted": bool(memory.deleted_at), "reinforced_at": memory.reinforced_at.isoformat()}
    memory.revisions.create(change=change, event=event, version=memory.version, state=state)


def break_cycles(apps: Apps, schema_editor: object) -> None:
    """The replacement that closed a cycle is taken back, so its memory is served again."""
    memories = apps.get_model("memories", "Memory").objects
    successors = dict(memories.exclude(successor=None).values_list("pk", "successor"))
    for cycle in find_cycles(successors):
        memory = memories.filter(pk__in=cycle).annotate(last=Max("revisions")).latest("last")
        twins = memories.filter(
            Q(private=False) | Q(author=memory.author_id),
            **{
                name: getattr(memory, name) for name in ("agent", "type", "private", "content_hash")
            },
            deleted_at=None,
        )
        # Its agent may have written the missing words again since.
        if twin := twins.first():
            memory.successor = twin
            save_repair(apps, memory, "replaced")
        else:
            memory.successor = memory.deleted_at = None
            save_repair(apps, memory, "restored")
            add_to_index(apps, memory)


def add_to_index(apps: Apps, memory: Any) -> None:
    """In the first release's index, which a later migration converts. A job embeds it again."""
    entries, posting = (apps.get_model("memories", name) for name in ("IndexEntry", "Posting"))
    entries.objects.filter(pk=memory.pk).delete()
    entries.objects.create(
        memory=memory,
        project_id=memory.project_id,
        format=1,
        content_hash=memory.content_hash,
        due_at=timezone.now(),
    )
    text = "\n".join([*memory.tags, memory.title, memory.when, memory.body])
    for number, passage in enumerate(wrap(text, 2000, break_on_hyphens=False)):
        counts = Counter(terms(passage))
        length = counts.total()
        counts.update({"", *han_characters(passage)} - counts.keys())
        posting.objects.bulk_create(
            posting(
                term=term_key(memory.project_id, term),
                memory=memory,
                passage=number,
                occurrences=count,
                passage_length=length,
            )
            for term, count in counts.items()
        )


def term_key(project_id: int, term: str) -> int:
    digest = hashlib.blake2b(f"{project_id} {term}".encode(), digest_size=8).digest()
    return int.from_bytes(digest, "big", signed=True)


def remove_from_index(apps: Apps, keys: list[int]) -> None:
    apps.get_model("memories", "IndexEntry").objects.filter(pk__in=keys).update(live=False)
    apps.get_model("memories", "Sketch").objects.filter(entry__in=keys).delete()
    apps.get_model("memories", "Posting").objects.filter(memory__in=keys).delete()


def withdraw_copies_of_private_memories(apps: Apps, schema_editor: object) -> None:
    memories = apps.get_model("memories", "Memory").objects
    unshared = memories.filter(Q(private=True) | Q(type="episodic"), successor=None)
    generation = set(unshared.filter(Q(copies__isnull=False) | Q(predecessors__isnull=False)))
    found = set(generation)
    while generation:
        followers = Q(original__in=generation, follows_original=True, private=False, successor=None)
        generation = set(memories.filter(followers | Q(successor__in=generation))) - found
        found |= generation
        for copy in generation:
            if copy.deleted_at and not copy.successor_id:
                copy.trash_reason, copy.private = "cleared_private", True
                save_repair(apps, copy, "edited")
        served = [memory for memory in generation if memory.deleted_at is None]
        for copy in served:
            copy.deleted_at, copy.trash_reason, copy.private = timezone.now(), "with_original", True
            save_repair(apps, copy, "deleted")
        remove_from_index(apps, [copy.pk for copy in served])


class Migration(migrations.Migration):
    dependencies = [("memories", "0013_privacy")]

    operations = [
        migrations.RunSQL(FORBID_CYCLES, "DROP FUNCTION memories_refuse_cycle CASCADE"),
        migrations.RunSQL(SET_AUTHORS, migrations.RunSQL.noop),
        migrations.RunPython(break_cycles, migrations.RunPython.noop),
        migrations.RunPython(withdraw_copies_of_private_memories, migrations.RunPython.noop),
    ]
