import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0006_handoff"),
        ("memories", "0025_seeding"),
        ("projects", "0008_personal_projects_and_includes"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="FormerId",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("public_id", models.CharField(max_length=32)),
            ],
        ),
        migrations.AddField(
            model_name="change",
            name="group",
            field=models.UUIDField(null=True),
        ),
        migrations.AddIndex(
            model_name="change",
            index=models.Index(
                condition=models.Q(("group__isnull", False)),
                fields=["group"],
                name="change_by_group",
            ),
        ),
        migrations.AddField(
            model_name="formerid",
            name="memory",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="former_ids",
                to="memories.memory",
            ),
        ),
        migrations.AddConstraint(
            model_name="formerid",
            constraint=models.UniqueConstraint(
                fields=("public_id", "memory"), name="one_former_id"
            ),
        ),
    ]
