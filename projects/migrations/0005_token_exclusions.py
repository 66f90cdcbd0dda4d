import django.contrib.postgres.fields
import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("projects", "0004_lasting_keys")]

    operations = [
        migrations.AddField(
            model_name="token",
            name="excluded_project_ids",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.BigIntegerField(), default=list, size=None
            ),
        ),
        migrations.AddField(
            model_name="invitation",
            name="token",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="projects.token",
            ),
        ),
        migrations.RemoveIndex(model_name="auditevent", name="audit_newest_first"),
        migrations.AddIndex(
            model_name="auditevent",
            index=models.Index(fields=["project", "-created_at", "-id"], name="audit_newest_first"),
        ),
    ]
