from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0006_handoff"),
    ]

    operations = [
        migrations.AddField(
            model_name="memoryfile",
            name="bytes_saved",
            field=models.IntegerField(db_default=0, default=0),
        ),
        # Only a file's last tidy is known, and it is compared with the file's present size.
        migrations.RunSQL(
            """
            UPDATE agents_memoryfile SET bytes_saved = greatest(
                0, (sizes_before_tidy ->> 'bytes')::integer - (sizes ->> 'bytes')::integer
            ) WHERE sizes_before_tidy IS NOT NULL
            """,
            migrations.RunSQL.noop,
        ),
    ]
