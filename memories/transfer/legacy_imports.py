"""Matching a Markdown file's memories to those imported by releases that dropped headings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import BaseModel, Field

from memories.journal import Event
from memories.models import Memory, Origin, Revision
from memories.models.memory import Content
from memories.transfer.batch import Batch
from memories.transfer.memory_records import IncomingMemory, origin_key
from memories.writes.write import repeat_key, with_same_content
from thyma.shared.json_type import Json
from thyma.shared.text.limits import MEMORY_BYTES
from thyma.shared.transfer.headings import heading_from_tag

Text = Annotated[str, Field(max_length=MEMORY_BYTES)]


class _Words(BaseModel):
    text: Text = ""
    when: Text = ""
    then: Text = ""


class _Record(BaseModel):
    former_words: Annotated[list[_Words], Field(max_length=2)] = []


@dataclass(frozen=True)
class Candidate:
    incoming: IncomingMemory
    # Its content as an earlier release stored it and as the migration left it, by origin key.
    contents: dict[str, Content]


def candidate(batch: Batch, incoming: IncomingMemory, fields: Json) -> Candidate:
    clean, memory = batch.redactor.clean, incoming.memory
    bare = [
        Content(when=clean(words.when, "when"), body=clean(words.then or words.text, "text"))
        for words in _Record.model_validate(fields).former_words
    ]
    headings = [heading_from_tag(tag) for tag in _as_first_stored(memory.tags[:1])]
    upgraded = [replace(each, body=heading + each.body) for each in bare for heading in headings]
    return Candidate(incoming, {origin_key(memory, each): each for each in (*bare, *upgraded)})


def adopt(batch: Batch, candidates: Sequence[Candidate]) -> None:
    """Mark matching memories as already imported, and add the headings to unedited ones."""
    keys = [key for each in candidates for key in each.contents]
    if not keys:
        return
    origins = Origin.objects.filter(project=batch.project)
    by_key = {o.key: o for o in origins.filter(key__in=keys).select_related("memory")}
    if not by_key:
        return
    own_keys = [each.incoming.key for each in candidates]
    taken = set(origins.filter(key__in=own_keys).values_list("key", flat=True))
    existing = set(
        map(repeat_key, with_same_content([each.incoming.memory for each in candidates]))
    )
    first = Revision.objects.filter(memory__in=[o.pk for o in by_key.values()], event=Event.CREATED)
    first_tags = dict(first.values_list("memory", "state__tags"))

    adopted, reworded = list[Origin](), list[Memory]()
    for each in candidates:
        new, tags = each.incoming.memory, _as_first_stored(each.incoming.memory.tags)
        # The same text under a different heading is a different memory.
        key = next(
            (k for k in each.contents if k in by_key and first_tags.get(by_key[k].pk) == tags), None
        )
        if key is None or each.incoming.key in taken:
            continue
        origin = by_key.pop(key)
        origin.key, old = each.incoming.key, origin.memory
        taken.add(origin.key)
        adopted.append(origin)
        is_untouched = old.content in each.contents.values() and not (
            old.successor_id or old.private
        )
        if is_untouched and repeat_key(new) not in existing:
            old.set_content(new.content)
            reworded.append(old)
    Origin.objects.bulk_update(adopted, ["key"])
    batch.journal.save(reworded, Event.EDITED)
    if reworded:
        batch.remark("Memories from an earlier import of it now get all their headings.")


def _as_first_stored(tags: list[str]) -> list[str]:
    """The first release dropped the # of a heading such as C#."""
    return [tag.rstrip("# ") for tag in tags]
