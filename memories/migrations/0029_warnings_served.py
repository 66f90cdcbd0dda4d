from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0007_bytes_saved"),
        ("memories", "0028_serving_for_reports"),
        ("projects", "0009_former_names"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AlterField(
            model_name="briefinglog",
            name="route",
            field=models.CharField(
                choices=[
                    ("context", "Asked for context"),
                    ("start", "At the start"),
                    ("hook", "At a prompt"),
                    ("file", "At a file"),
                    ("error", "At an error"),
                    ("recall", "Searched"),
                    ("open", "Opened by its ID"),
                    ("warning", "Warned before a command"),
                    ("notice", "Told of a correction"),
                ],
                max_length=16,
            ),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(
                condition=models.Q(("source", "seed")),
                fields=["project", "id"],
                name="memory_seeded",
            ),
        ),
    ]
