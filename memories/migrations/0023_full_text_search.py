"""Move the search index to `tsvector` and pgvector, without running the model again.

Until the last step, a server of the earlier release can go on searching. Its writes wait.
"""

import struct
from collections.abc import Iterator
from typing import Any

import django.db.models.deletion
import numpy as np
from django.contrib.postgres.indexes import GinIndex
from django.contrib.postgres.search import SearchVectorField
from django.db import migrations, models

from memories.models.search import HalfVectorField

BATCH = 2000

COPY_POSTINGS = """
    INSERT INTO memories_passage (entry_id, number, length, terms)
    SELECT memory_id, passage, max(passage_length), string_agg(
        term || ':' || array_to_string(ARRAY(SELECT generate_series(1, occurrences)), ','), ' '
    )::tsvector
    FROM memories_posting WHERE memory_id = ANY(%s) GROUP BY memory_id, passage
"""
# A memory in the trash has no sketch, and gets no space.
READ_EMBEDDINGS = """
    SELECT entry_id, chunk, space, vector
    FROM memories_embedding LEFT JOIN memories_sketch USING (entry_id, chunk)
    WHERE entry_id = ANY(%s)
"""
WRITE_CHUNKS = """
    COPY memories_chunk (entry_id, number, space, vector) FROM STDIN (FORMAT binary)
"""
# The planner needs no samples of terms or vectors, and they would outlive a purge. Vectors do not
# compress, and a scan is quickest when they fill the table's own pages.
TUNE_TABLES = """
    ALTER TABLE memories_passage ALTER terms SET STATISTICS 0, ALTER terms SET STORAGE MAIN;
    ALTER TABLE memories_chunk ALTER vector SET STATISTICS 0, ALTER vector SET STORAGE MAIN,
        ALTER text_vector SET STATISTICS 0;
    ALTER TABLE memories_termcount SET (fillfactor = 70);
"""
# A trigger, since passages also go by cascade. The project's write lock orders the updates.
COUNT_TERMS = """
    INSERT INTO memories_termcount (term, passages, length)
    SELECT term::bigint, count(*), sum(length)
    FROM memories_passage, unnest(tsvector_to_array(terms)) term GROUP BY 1;

    CREATE FUNCTION memories_count_terms() RETURNS trigger LANGUAGE plpgsql AS $$
    DECLARE
        sign integer := CASE TG_OP WHEN 'INSERT' THEN 1 ELSE -1 END;
        unused bigint[];
    BEGIN
        WITH counted AS (
            INSERT INTO memories_termcount AS stored (term, passages, length)
            SELECT term::bigint, sign * count(*), sign * sum(length)
            FROM changed, unnest(tsvector_to_array(terms)) term GROUP BY 1 ORDER BY 1
            ON CONFLICT (term) DO UPDATE SET passages = stored.passages + excluded.passages,
                length = stored.length + excluded.length
            RETURNING term, passages
        )
        SELECT array_agg(term) INTO unused FROM counted WHERE passages <= 0;
        IF unused IS NOT NULL THEN
            DELETE FROM memories_termcount WHERE term = ANY(unused);
        END IF;
        RETURN NULL;
    END $$;
    CREATE TRIGGER count_added_terms AFTER INSERT ON memories_passage
        REFERENCING NEW TABLE AS changed EXECUTE FUNCTION memories_count_terms();
    CREATE TRIGGER count_removed_terms AFTER DELETE ON memories_passage
        REFERENCING OLD TABLE AS changed EXECUTE FUNCTION memories_count_terms();
"""


def batches(entries: Any) -> Iterator[list[int]]:
    keys, last = entries.order_by("pk").values_list("pk", flat=True), 0
    while batch := list(keys.filter(pk__gt=last)[:BATCH]):
        yield batch
        last = batch[-1]


def as_halfvec(stored: bytes) -> bytes:
    values = np.frombuffer(stored, "<f2")
    return struct.pack(">hh", values.size, 0) + values.astype(">f2").tobytes()


def convert(apps: Any, schema_editor: Any) -> None:
    entries = apps.get_model("memories", "IndexEntry").objects
    with schema_editor.connection.cursor() as cursor:
        # A stronger lock on memories would stop `context`, which locks those that it logs.
        cursor.execute("LOCK memories_memory IN SHARE MODE")
        cursor.execute("LOCK memories_indexentry IN EXCLUSIVE MODE")
        for batch in batches(entries.filter(live=True)):
            cursor.execute(COPY_POSTINGS, [batch])
        for batch in batches(entries.exclude(model="")):
            embeddings = cursor.execute(READ_EMBEDDINGS, [batch]).fetchall()
            with cursor.copy(WRITE_CHUNKS) as copy:
                copy.set_types(["int8", "int2", "int8", "bytea"])
                for *keys, vector in embeddings:
                    copy.write_row([*keys, as_halfvec(vector)])


def piece_fields() -> list[tuple[str, Any]]:
    key = models.CompositePrimaryKey(
        "entry", "number", blank=True, editable=False, primary_key=True, serialize=False
    )
    entry: Any = models.ForeignKey(
        db_constraint=False,
        db_index=False,
        on_delete=django.db.models.deletion.DO_NOTHING,
        related_name="+",
        to="memories.indexentry",
    )
    return [("pk", key), ("entry", entry), ("number", models.SmallIntegerField())]


def delete_with_entry(table: str) -> migrations.RunSQL:
    return migrations.RunSQL(
        f"ALTER TABLE {table} ADD CONSTRAINT {table}_entry FOREIGN KEY (entry_id)"
        " REFERENCES memories_indexentry (memory_id) ON DELETE CASCADE"
    )


class Migration(migrations.Migration):
    dependencies = [
        ("memories", "0022_feedback"),
    ]

    operations = [
        migrations.CreateModel(
            name="Passage",
            fields=[
                *piece_fields(),
                ("length", models.SmallIntegerField()),
                ("terms", SearchVectorField()),
            ],
        ),
        migrations.CreateModel(
            name="Chunk",
            fields=[
                *piece_fields(),
                ("space", models.BigIntegerField(db_index=True, null=True)),
                ("vector", HalfVectorField()),
                ("text_vector", HalfVectorField(null=True)),
            ],
            options={"abstract": False},
        ),
        migrations.CreateModel(
            name="TermCount",
            fields=[
                ("term", models.BigIntegerField(primary_key=True, serialize=False)),
                ("passages", models.IntegerField()),
                ("length", models.BigIntegerField()),
            ],
        ),
        migrations.RunSQL([TUNE_TABLES]),
        migrations.RunPython(convert),
        migrations.RunSQL([COUNT_TERMS]),
        migrations.AddIndex(
            model_name="passage",
            index=GinIndex(fastupdate=False, fields=["terms"], name="passage_by_term"),
        ),
        delete_with_entry("memories_passage"),
        delete_with_entry("memories_chunk"),
        migrations.RunSQL("ANALYZE memories_passage, memories_chunk, memories_termcount"),
        migrations.AddField(
            model_name="indexentry",
            name="end_user",
            field=models.TextField(blank=True, db_default=""),
        ),
        migrations.DeleteModel(name="Embedding"),
        migrations.DeleteModel(name="Posting"),
        migrations.DeleteModel(name="Sketch"),
    ]
