"""Splitting long texts, so that one relevant paragraph is not diluted by the rest."""

import hashlib
import json
import re

from memories.models import Memory

# Increase this when tokenising or chunking changes, so that a migration can tell what to reindex.
FORMAT = 1

PASSAGE_CHARACTERS = 2000
CHUNK_CHARACTERS = 600
_TITLE_CHARACTERS = 200

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[\u3002\uff01\uff1f])|\n")
_BREAKS = ("\n#", "\n\n", "\n", ". ", "\u3002", " ")


def sentences(text: str) -> list[str]:
    return [sentence for part in _SENTENCE_END.split(text) if (sentence := part.strip())]


def cut(text: str, size: int) -> list[str]:
    """Pieces of at most `size` characters, each ending at the best break in its second half."""
    pieces, start = [], 0
    while len(text) - start > size:
        breaks = (text.rfind(mark, start + size // 2, start + size) for mark in _BREAKS)
        end = next((at + 1 for at in breaks if at >= 0), start + size)
        pieces.append(text[start:end])
        start = end
    return [piece for part in (*pieces, text[start:]) if (piece := part.strip())]


def whole_text(memory: Memory) -> str:
    return "\n".join(part for part in (memory.title, memory.when, memory.body) if part)


def fingerprint(memory: Memory) -> str:
    """A hash of all that the memory's vectors are made from."""
    if not memory.cues:
        return memory.content_hash
    return hashlib.sha256(json.dumps([memory.content_hash, memory.cues]).encode()).hexdigest()


def passages(memory: Memory) -> list[str]:
    """The pieces that the keyword index stores."""
    first, *rest = cut(whole_text(memory), PASSAGE_CHARACTERS) or [""]
    # Cues count twice, since they use the words that a task will.
    return ["\n".join([first, *memory.tags, *memory.cues * 2]), *_titled(memory, rest)]


def chunks(memory: Memory) -> list[str]:
    """The pieces that are embedded."""
    first, *rest = cut(whole_text(memory), CHUNK_CHARACTERS) or [""]
    # A long memory's title and `when` also get a chunk of their own, undiluted by the body.
    heading = f"{memory.title}\n{memory.when}".strip()[:CHUNK_CHARACTERS]
    return [first, *([heading] if heading and rest else []), *_titled(memory, rest)]


def _titled(memory: Memory, pieces: list[str]) -> list[str]:
    return [f"{memory.title[:_TITLE_CHARACTERS]}\n{piece}".lstrip() for piece in pieces]
