from django.apps.registry import Apps
from django.db import migrations, models


def hide_untracked_files(apps: Apps, schema_editor: object) -> None:
    """Any of them may be a person's own. Its next report settles that."""
    apps.get_model("agents", "MemoryFile").objects.filter(tracked=False).update(private=True)


class Migration(migrations.Migration):
    dependencies = [("agents", "0004_agent_added_by")]

    operations = [
        migrations.AddField(
            model_name="memoryfile", name="private", field=models.BooleanField(default=False)
        ),
        migrations.RunPython(hide_untracked_files, migrations.RunPython.noop),
    ]
