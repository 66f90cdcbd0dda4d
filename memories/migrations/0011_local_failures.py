from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("memories", "0010_imports"),
    ]

    operations = [
        migrations.AddField(
            model_name="failure",
            name="machine",
            field=models.CharField(blank=True, db_default="", default="", max_length=64),
        ),
        migrations.AlterField(
            model_name="finding",
            name="problem",
            field=models.CharField(
                choices=[
                    ("conflict", "Conflict"),
                    ("duplicate", "Duplicate"),
                    ("outdated", "Outdated"),
                    ("recurring", "Recurring"),
                    ("unconfirmed", "Unconfirmed"),
                ],
                max_length=16,
            ),
        ),
    ]
