"""Make private the notes that the first release published from a person's own file.

A path cannot show that git ignores a file. Such a file's next report withdraws its notes.
"""

from importlib import import_module

from django.apps.registry import Apps
from django.db import migrations

PERSONAL_PATH = (
    r"\.local\.md$|/\.claude/(projects|agent-memory-local)/|/\.local/share/muse/"
    r"|^/((home|Users)/[^/]+|root)/\.(claude|codex|gemini)/(rules/.*|[^/]+)$"
)


def withdraw_personal_notes(apps: Apps, schema_editor: object) -> None:
    save_repair = import_module("memories.migrations.0014_repairs").save_repair
    memories = apps.get_model("memories", "Memory").objects
    entries = apps.get_model("memories", "MovedEntry").objects
    tracked = apps.get_model("agents", "MemoryFile").objects.filter(tracked=True)
    personal = entries.filter(path__regex=PERSONAL_PATH).exclude(path__in=tracked.values("path"))
    published = (
        memories.filter(source="tidy", private=False, pk__in=personal.values("memory"))
        .exclude(pk__in=entries.exclude(pk__in=personal).values("memory"))
        .exclude(public_id__in=tracked.exclude(pointers=None).values("pointers__memory_id"))
        .exclude(revisions__state__private=True)
    )
    for memory in published:
        same = {name: getattr(memory, name) for name in ("agent", "author", "type", "content_hash")}
        # Two live twins are not allowed. The file's next report merges them.
        if not memories.filter(**same, private=True, deleted_at=None).exists():
            memory.private = True
            save_repair(apps, memory, "edited")


class Migration(migrations.Migration):
    dependencies = [("memories", "0014_repairs"), ("agents", "0005_private_files")]

    operations = [migrations.RunPython(withdraw_personal_notes, migrations.RunPython.noop)]
