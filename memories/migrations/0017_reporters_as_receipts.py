"""Keeps the highest sequence number that was taken from each sender, as a lasting receipt."""

from django.db import migrations

MOVE = """
    INSERT INTO projects_idempotencykey (project_id, key_hash, request_hash, receipt, created_at)
    SELECT project_id, encode(sha256(convert_to(project_id || ':sender:' || name, 'UTF8')), 'hex'),
        '', to_jsonb(sequence), now()
    FROM memories_reporter;
    SET CONSTRAINTS ALL IMMEDIATE
"""


class Migration(migrations.Migration):
    dependencies = [
        ("memories", "0016_restore_imported_headings"),
        ("projects", "0004_lasting_keys"),
    ]

    operations = [
        migrations.RunSQL(MOVE, migrations.RunSQL.noop),
        migrations.DeleteModel("Reporter"),
    ]
