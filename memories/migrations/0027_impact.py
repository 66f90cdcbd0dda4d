import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0007_bytes_saved"),
        ("memories", "0026_moves"),
        ("projects", "0008_personal_projects_and_includes"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="BriefingLog",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("agent_name", models.CharField(max_length=64)),
                (
                    "route",
                    models.CharField(
                        choices=[
                            ("context", "Asked for context"),
                            ("start", "At the start"),
                            ("hook", "At a prompt"),
                            ("file", "At a file"),
                            ("error", "At an error"),
                            ("recall", "Searched"),
                            ("open", "Opened by its ID"),
                            ("notice", "Told of a correction"),
                        ],
                        max_length=16,
                    ),
                ),
                ("file", models.TextField(blank=True)),
                ("size", models.IntegerField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="WarningLog",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("report_key", models.CharField(db_index=True, max_length=200)),
                ("denied", models.BooleanField()),
                ("changed_command", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.AddField(
            model_name="failure",
            name="solved_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="serving",
            name="reason",
            field=models.CharField(
                blank=True,
                choices=[
                    ("pinned", "Pinned, so it is in every briefing"),
                    ("words", "Shares words with the task"),
                    ("meaning", "Close in meaning to the task"),
                    ("file", "Its paths match the file"),
                    ("error", "It is about the error in the output"),
                ],
                db_default="",
                max_length=16,
            ),
        ),
        migrations.AddIndex(
            model_name="change",
            index=models.Index(
                condition=models.Q(("action__in", ["helped", "irrelevant", "wrong"])),
                fields=["project", "created_at"],
                name="change_feedback",
            ),
        ),
        migrations.AddField(
            model_name="briefinglog",
            name="agent",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="agents.agent",
            ),
        ),
        migrations.AddField(
            model_name="briefinglog",
            name="project",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="projects.project",
            ),
        ),
        migrations.AddField(
            model_name="briefinglog",
            name="session",
            field=models.ForeignKey(
                db_constraint=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="agents.worksession",
            ),
        ),
        migrations.AddField(
            model_name="briefinglog",
            name="user",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="serving",
            name="briefing",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="servings",
                to="memories.briefinglog",
            ),
        ),
        migrations.AddField(
            model_name="warninglog",
            name="agent",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="agents.agent",
            ),
        ),
        migrations.AddField(
            model_name="warninglog",
            name="session",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="agents.worksession",
            ),
        ),
        migrations.AddField(
            model_name="warninglog",
            name="warning",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="log",
                to="memories.warningcount",
            ),
        ),
        migrations.AddIndex(
            model_name="briefinglog",
            index=models.Index(fields=["project", "created_at"], name="briefing_by_time"),
        ),
        migrations.AddIndex(
            model_name="warninglog",
            index=models.Index(fields=["warning", "created_at"], name="warning_by_time"),
        ),
    ]
