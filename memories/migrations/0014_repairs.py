"""Forbid cycles of successors, and repair what the first release could store."""

from collections.abc import Iterator
from typing import Any

from django.apps.registry import Apps
from django.db import migrations
from django.db.models import Max, Q
from django.utils import timezone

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
            add_to_index(memory)


def add_to_index(stored: Any) -> None:
    # Only today's code can cut a text into terms.
    from memories import search
    from memories.models import Memory

    fields = ("id", "project_id", "type", "title", "when", "body", "tags", "content_hash")
    search.index([Memory(**{name: getattr(stored, name) for name in fields})], later=True)


def withdraw_copies_of_private_memories(apps: Apps, schema_editor: object) -> None:
    from memories import search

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
        search.unindex([copy.pk for copy in served])


class Migration(migrations.Migration):
    dependencies = [("memories", "0013_privacy")]

    operations = [
        migrations.RunSQL(FORBID_CYCLES, "DROP FUNCTION memories_refuse_cycle CASCADE"),
        migrations.RunSQL(SET_AUTHORS, migrations.RunSQL.noop),
        migrations.RunPython(break_cycles, migrations.RunPython.noop),
        migrations.RunPython(withdraw_copies_of_private_memories, migrations.RunPython.noop),
    ]
