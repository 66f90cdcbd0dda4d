from typing import Any

import django.contrib.postgres.fields
import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


def reach_personal_memories(apps: Any, schema_editor: Any) -> None:
    """A person's own tokens do, and those that `thyma` made from them for coding tools."""
    for_tools = models.Q(
        name__startswith="Coding tools on ", parent__personal=True, agent=None, end_user=""
    )
    tokens = apps.get_model("projects", "Token").objects
    tokens.filter(models.Q(personal=True) | for_tools).update(with_personal=True)


class Migration(migrations.Migration):
    dependencies = [
        ("projects", "0007_end_user_tokens"),
    ]

    operations = [
        migrations.AddField(
            model_name="project",
            name="included_ids",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.BigIntegerField(), db_default=[], default=list, size=None
            ),
        ),
        migrations.AddField(
            model_name="project",
            name="person",
            field=models.OneToOneField(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="personal_project",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="token",
            name="with_personal",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.RunPython(reach_personal_memories, migrations.RunPython.noop),
    ]
