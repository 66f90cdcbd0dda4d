"""Release 0.1 kept a Markdown heading only as a tag, so items under "Never" read as advice.

It did not record a file's format. A batch of an import comes from one file, and is taken for
Markdown if all its memories are as that reader made them. `thyma.shared.transfer.old_exports` does the
same for an export.
"""

import hashlib
import json
import re
from datetime import timedelta
from typing import Any

from django.db import migrations
from django.utils import timezone

FILE_NAME = re.compile(r"`?[\w./-]+\.(?:mdc?|txt)`?")
MEMORY_BYTES = 16 * 1024
NO_DATE_OF_ITS_OWN = timedelta(minutes=5)


def restore_headings(apps: Any, schema_editor: Any) -> None:
    Change = apps.get_model("memories", "Change")
    for batch in list(Change.objects.filter(action="import").order_by("pk")):
        restore_batch(apps, batch)


def restore_batch(apps: Any, batch: Any) -> None:
    created = batch.revisions.filter(event="created").select_related("memory__origin")
    revisions = list(created.order_by("memory"))
    parts: dict[int, Any] = {}
    for revision in revisions if came_from_markdown(batch, revisions) else ():
        memory, tags = revision.memory, revision.state["tags"]
        if tags and tags[0] in memory.tags and not FILE_NAME.fullmatch(tags[0]):
            put_before(apps, memory, f"{tags[0][:1].upper()}{tags[0][1:].rstrip(':')}: ", parts)


def came_from_markdown(batch: Any, revisions: list[Any]) -> bool:
    counts = [len(revision.state["tags"]) for revision in revisions]
    # Once a file has had a heading, all that follows has one.
    if not counts or counts != sorted(counts) or counts[-1] != 1:
        return False
    return all(is_plain(batch, revision) for revision in revisions)


def is_plain(batch: Any, revision: Any) -> bool:
    memory = revision.memory
    if memory.source != "import" or not hasattr(memory, "origin"):
        return False
    # A Thyma ID with this history means that it has been through an export since.
    has_foreign_id = memory.origin.source_id and not memory.origin.source_id.startswith("thyma-")
    # Markdown names no agent, so the import did.
    names_its_agent = not memory.origin.source_id and memory.agent_id != batch.agent_id
    return (
        memory.type in ("semantic", "procedural")
        and not names_its_agent
        and not (has_foreign_id or revision.state["private"] or revision.state["pinned"])
        and abs(batch.created_at - memory.created_at) < NO_DATE_OF_ITS_OWN
    )


def put_before(apps: Any, memory: Any, heading: str, parts: dict[int, Any]) -> None:
    Memory = apps.get_model("memories", "Memory")
    first, *later = memory.revisions.order_by("pk")
    words = {"body": heading + memory.body, "title": memory.title, "when": memory.when}
    old_hash = memory.content_hash
    new_hash = hashlib.sha256(
        json.dumps([memory.title, memory.when, words["body"]]).encode()
    ).hexdigest()
    is_edited = not first.content or any(each.content is not None for each in later)
    is_too_long = len((memory.when + words["body"]).encode()) > MEMORY_BYTES
    twins = Memory.objects.filter(agent=memory.agent_id, content_hash=new_hash, deleted_at=None)
    if is_edited or memory.successor_id or is_too_long or twins.exists():
        return

    memory.body, memory.content_hash = words["body"], new_hash
    memory.version += 1
    memory.save(update_fields=["body", "content_hash", "version"])
    add_revision(apps, first, later, words, new_hash, parts)
    embed_again(apps, memory)
    for copy in Memory.objects.filter(
        original=memory, follows_original=True, content_hash=old_hash
    ):
        put_before(apps, copy, heading, parts)


def add_revision(
    apps: Any,
    first: Any,
    later: list[Any],
    words: dict[str, str],
    new_hash: str,
    parts: dict[int, Any],
) -> None:
    """The edit is a new part of the import: machines sync it, and one undo takes back both."""
    Change = apps.get_model("memories", "Change")
    Revision = apps.get_model("memories", "Revision")
    if first.change_id not in parts:
        made_by = first.change
        parts[first.change_id] = Change.objects.create(
            project_id=made_by.project_id,
            action=made_by.action,
            part_of_id=made_by.part_of_id or made_by.pk,
        )
    edit = Revision(
        memory_id=first.memory_id,
        change=parts[first.change_id],
        event="edited",
        version=first.version + 1,
        state=first.state | {"content_hash": new_hash},
        content=words,
    )
    if later:
        # Undoing a later pin or deletion goes back to this state, and must keep the heading.
        Revision.objects.filter(pk=first.pk).update(state=edit.state, content=words)
        # History is read in the order of its keys, so these are stored again after the edit.
        Revision.objects.filter(pk__in=[each.pk for each in later]).delete()
    for each in later:
        each.pk, each.version = None, each.version + 1
        each.state["content_hash"] = new_hash
    Revision.objects.bulk_create([edit, *later])


def embed_again(apps: Any, memory: Any) -> None:
    """The keyword index stays right, since it holds the words of a memory's tags already.

    The move to pgvector leaves behind the vectors of an entry that names no model.
    """
    apps.get_model("memories", "IndexEntry").objects.filter(pk=memory.pk).update(
        content_hash=memory.content_hash, model="", complete=False, due_at=timezone.now()
    )


class Migration(migrations.Migration):
    dependencies = [("memories", "0015_personal_files")]

    operations = [migrations.RunPython(restore_headings, migrations.RunPython.noop)]
