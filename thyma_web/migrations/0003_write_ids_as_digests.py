"""Moves each write_id to the table of idempotency keys, as a digest."""

from django.db import migrations

MOVE = """
    INSERT INTO projects_idempotencykey (project_id, key_hash, request_hash, receipt, created_at)
    SELECT project_id, encode(sha256(convert_to(project_id || ':' || value, 'UTF8')), 'hex'),
        '', 'true', now()
    FROM thyma_web_writeid;
    SET CONSTRAINTS ALL IMMEDIATE
"""


class Migration(migrations.Migration):
    dependencies = [("projects", "0004_lasting_keys"), ("thyma_web", "0002_write_ids")]

    operations = [
        migrations.RunSQL(MOVE, migrations.RunSQL.noop),
        migrations.DeleteModel("WriteId"),
    ]
