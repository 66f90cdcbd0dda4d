import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


def owner(model: str) -> models.ForeignKey:  # type: ignore[type-arg]
    return models.ForeignKey(
        model, django.db.models.deletion.CASCADE, db_index=False, null=True, related_name="+"
    )


class Migration(migrations.Migration):
    dependencies = [("projects", "0003_dashboard")]

    operations = [
        migrations.AddField("idempotencykey", "project", owner("projects.project")),
        migrations.AlterField("idempotencykey", "user", owner(settings.AUTH_USER_MODEL)),
        migrations.AlterField(
            "idempotencykey", "request_hash", models.CharField(blank=True, max_length=64)
        ),
        migrations.AddConstraint(
            "idempotencykey",
            models.UniqueConstraint(fields=("project", "key_hash"), name="one_lasting_receipt"),
        ),
    ]
