"""Exporting a selection of memories as JSON Lines, for `thyma export AGENT`."""

from collections.abc import Iterable, Iterator
from typing import Any

from django.db.models import QuerySet
from pydantic import BaseModel, model_validator

from memories.models import Memory
from memories.queries import oldest_first
from memories.schemas import ExportedMemory
from thyma.shared.text.display import terminal_safe_json

JSON_LINES = "application/x-ndjson; charset=utf-8"
CHUNK_CHARACTERS = 64 * 1024


class AcceptsExportLine(BaseModel):
    """An input schema that also accepts a line of `thyma export`, ignoring its extra fields."""

    @model_validator(mode="before")
    @classmethod
    def _drop_export_fields(cls, data: Any) -> Any:
        if not (isinstance(data, dict) and "thyma_export" in data):
            return data
        unused = ExportedMemory.model_fields.keys() - cls.model_fields.keys()
        return {name: value for name, value in data.items() if name not in unused}


def export_lines(memories: QuerySet[Memory]) -> Iterator[str]:
    records = map(ExportedMemory.of, oldest_first(memories))
    return in_chunks(terminal_safe_json(record.model_dump_json()) + "\n" for record in records)


def in_chunks(lines: Iterable[str]) -> Iterator[str]:
    """Join whole lines into larger chunks, for fewer writes."""
    chunk = ""
    for line in lines:
        chunk += line
        if len(chunk) > CHUNK_CHARACTERS:
            yield chunk
            chunk = ""
    yield chunk
