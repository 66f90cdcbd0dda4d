"""The search index. `memories.search` maintains these tables."""

from typing import Any

from django.contrib.postgres.indexes import GinIndex
from django.contrib.postgres.search import SearchVectorField
from django.db import models
from django.db.models import Q

from memories.models.memory import Memory


class HalfVectorField(models.Field[str | None, str | None]):
    """pgvector's `halfvec`, of any length, since that depends on the model."""

    def db_type(self, connection: Any) -> str:
        return "halfvec"


class IndexEntry(models.Model):
    """The indexing state of one memory."""

    memory = models.OneToOneField(Memory, models.CASCADE, primary_key=True, related_name="+")
    # Its partition; see `memories.search.partitions`.
    project_id = models.BigIntegerField()
    end_user = models.TextField(blank=True, db_default="")
    # The version of the tokenising and chunking rules; see `chunking.FORMAT`.
    format = models.SmallIntegerField()
    # Identifies what its vectors were made from; see `chunking.fingerprint`.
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


class Piece(models.Model):
    """Deleted by a cascade in Postgres, so a purge also removes rows inserted concurrently."""

    pk = models.CompositePrimaryKey("entry", "number")
    entry = models.ForeignKey(
        IndexEntry, models.DO_NOTHING, related_name="+", db_constraint=False, db_index=False
    )
    number = models.SmallIntegerField()

    class Meta:
        abstract = True


class Passage(Piece):
    """The keywords of one passage of a live memory."""

    # Each lexeme is a `Partition.key` of a term.
    terms = SearchVectorField()
    length = models.SmallIntegerField()

    class Meta:
        # With `fastupdate`, every search would scan the pending entries of all projects.
        indexes = [GinIndex(fields=["terms"], fastupdate=False, name="passage_by_term")]

    def __str__(self) -> str:
        return f"passage {self.number} of {self.entry_id}"


class TermCount(models.Model):
    """The document frequency that BM25 needs and GIN does not keep. A trigger maintains it."""

    term = models.BigIntegerField(primary_key=True)
    # How many passages contain the term, and the sum of their lengths.
    passages = models.IntegerField()
    length = models.BigIntegerField()

    def __str__(self) -> str:
        return f"{self.term} in {self.passages}"


class Chunk(Piece):
    """The vectors of one chunk. They are kept while the memory is in the trash."""

    # The `Partition.key` of the model's label, or null in the trash. A large space gets an HNSW
    # index of its own; see `memories.search.hnsw`.
    space = models.BigIntegerField(null=True, db_index=True)
    vector = HalfVectorField()
    # Null unless cues are blended into `vector`. Duplicates are judged by the text alone.
    text_vector = HalfVectorField(null=True)

    def __str__(self) -> str:
        return f"chunk {self.number} of {self.entry_id}"
