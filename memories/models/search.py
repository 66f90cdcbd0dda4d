"""The search index. `memories.search` maintains these tables."""

from typing import Any

from django.db import models
from django.db.models import F, Q
from django.db.models.lookups import Exact

from memories.models.memory import Memory

# Common terms are counted in a sample of one memory in this many. It is prime, so that writers who
# alternate do not bias the sample.
SAMPLE_EVERY = 31


class BitsField(models.Field[str, str]):
    def db_type(self, connection: Any) -> str:
        return "varbit"


class Posting(models.Model):
    """One term in one passage of a live memory."""

    pk = models.CompositePrimaryKey("term", "memory", "passage")
    # A hash of the project and the term.
    term = models.BigIntegerField()
    # No constraint: rows are written in the memory's own transaction, and a check per term is slow.
    memory = models.ForeignKey(Memory, models.CASCADE, related_name="+", db_constraint=False)
    passage = models.SmallIntegerField()
    occurrences = models.SmallIntegerField()
    passage_length = models.SmallIntegerField()

    class Meta:
        indexes = [
            models.Index(
                fields=["term"],
                condition=Q(Exact(F("memory") % SAMPLE_EVERY, 0)),
                name="posting_sample",
            )
        ]

    def __str__(self) -> str:
        return f"{self.term} in {self.memory_id}"


class IndexEntry(models.Model):
    """The indexing state of one memory."""

    memory = models.OneToOneField(Memory, models.CASCADE, primary_key=True, related_name="+")
    project_id = models.BigIntegerField()
    # The version of the tokenising and chunking rules; see `chunking.FORMAT`.
    format = models.SmallIntegerField()
    content_hash = models.CharField(max_length=64)
    live = models.BooleanField(default=True)
    # The model that its vectors come from, and whether every chunk has one.
    model = models.TextField(blank=True)
    complete = models.BooleanField(default=False)
    # Until this time the background job leaves the embedding to the request that wrote the memory.
    due_at = models.DateTimeField()

    class Meta:
        indexes = [
            models.Index(
                fields=["project_id", "model", "complete"],
                condition=Q(live=True),
                name="entry_progress",
            )
        ]

    def __str__(self) -> str:
        return f"entry of {self.memory_id}"


class Chunk(models.Model):
    """Deleted by a cascade in Postgres, so a purge also removes rows inserted concurrently."""

    pk = models.CompositePrimaryKey("entry", "chunk")
    entry = models.ForeignKey(
        IndexEntry, models.DO_NOTHING, related_name="+", db_constraint=False, db_index=False
    )
    chunk = models.SmallIntegerField()

    class Meta:
        abstract = True


class Embedding(Chunk):
    """The vectors of one chunk. They are kept while the memory is in the trash."""

    # A unit vector, as little-endian float16.
    vector = models.BinaryField()
    # The sign bits of each content token's vector, eight to a byte.
    tokens = models.BinaryField()

    def __str__(self) -> str:
        return f"vector {self.chunk} of {self.entry_id}"


class Sketch(Chunk):
    """The sign bits of a live chunk's vector, small enough to scan for a whole project."""

    # A hash of the project and the model.
    space = models.BigIntegerField()
    bits = BitsField()
    # The inserting transaction's ID, which lets each process refresh its cache incrementally.
    written_by = models.BigIntegerField(
        db_default=models.Func(
            template="(pg_current_xact_id()::text::bigint)", output_field=models.BigIntegerField()
        )
    )

    class Meta:
        indexes = [models.Index(fields=["space", "written_by"], name="sketch_by_space")]

    def __str__(self) -> str:
        return f"sketch {self.chunk} of {self.entry_id}"
