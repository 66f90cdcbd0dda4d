import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0007_bytes_saved"),
        ("memories", "0027_impact"),
        ("projects", "0008_personal_projects_and_includes"),
    ]

    operations = [
        migrations.AddField(
            model_name="serving",
            name="from_other_agent",
            field=models.BooleanField(db_default=False),
        ),
        migrations.AddField(
            model_name="serving",
            name="from_other_person",
            field=models.BooleanField(db_default=False),
        ),
        migrations.AddField(
            model_name="serving",
            name="project",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="projects.project",
            ),
        ),
        migrations.AddField(
            model_name="serving",
            name="source",
            field=models.CharField(
                choices=[
                    ("project", "Project"),
                    ("end_user", "End User"),
                    ("other_scope", "Other Scope"),
                ],
                db_default="project",
                max_length=16,
            ),
        ),
        migrations.AddIndex(
            model_name="serving",
            index=models.Index(
                fields=["project", "served_at"],
                include=(
                    "memory",
                    "agent",
                    "agent_name",
                    "source",
                    "from_other_agent",
                    "from_other_person",
                ),
                name="serving_reported",
            ),
        ),
    ]
