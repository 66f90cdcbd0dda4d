"""Brings what hooks captured under the first release in line with what they capture now."""

from typing import Any

from django.db import migrations
from django.utils import timezone

from thyma.shared.guard.error_lines import error_line, is_local
from thyma.shared.text.personal_data import mask_personal_data


def narrow_failures(apps: Any, schema_editor: Any) -> None:
    """The team gets the error's own line. The episode, which is its agent's, keeps the rest."""
    clocks = apps.get_model("memories", "GuardSettings").objects
    for failure in apps.get_model("memories", "Failure").objects.iterator():
        failure.output = error_line(failure.output)
        failure.command, failure.fix = map(mask_personal_data, (failure.command, failure.fix))
        failure.words = mask_personal_data("\0".join(failure.words)).split("\0")
        # Its machine was not recorded. The next such failure there warns again.
        if not failure.machine and is_local(failure.exit_code, failure.output):
            failure.retired_at = failure.retired_at or timezone.now()
        # A new sequence number makes every machine fetch it again.
        settings, _ = clocks.get_or_create(project_id=failure.project_id)
        failure.sequence = settings.clock = settings.clock + 1
        settings.save()
        failure.save()
    for run in apps.get_model("memories", "ProcedureRun").objects.exclude(output="").iterator():
        run.output = error_line(run.output)
        run.save(update_fields=["output"])


def ask_about_corrections(apps: Any, schema_editor: Any) -> None:
    """Those that a person added by hand belong to the agent "team", and were surely meant."""
    memories = apps.get_model("memories", "Memory").objects
    captured = memories.filter(source="correction", deleted_at=None).exclude(agent__key="team")
    for rule in captured.order_by("id").iterator():
        apps.get_model("memories", "Finding").objects.get_or_create(
            first=rule,
            second=rule,
            first_hash=rule.content_hash,
            second_hash=rule.content_hash,
            defaults={"project_id": rule.project_id, "problem": "unconfirmed"},
        )


class Migration(migrations.Migration):
    dependencies = [("memories", "0011_local_failures")]

    operations = [
        migrations.RunPython(narrow_failures, migrations.RunPython.noop),
        migrations.RunPython(ask_about_corrections, migrations.RunPython.noop),
    ]
