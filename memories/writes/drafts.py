"""A memory as the caller submits it, and its validation and redaction."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import chain

from memories.models import MemoryType
from memories.models.memory import Content
from projects.errors import Invalid, TooLarge
from projects.validation import Redactor, check_not_blank, check_size, is_blank, quoted
from thyma.shared.checkout import Checkout
from thyma.shared.globs import glob_problem, normalise_glob
from thyma.shared.text import limits

MAX_TAGS = 20
TAG_LENGTH = 64
TITLE_LENGTH = 300
_REDACTION_MARKER = re.compile(r"\[REDACTED:[a-z0-9-]{1,30}\]")
# Redaction makes a text of only short secrets about four times longer.
_MAX_GROWTH = 8

REQUIRED_FIELDS = {
    MemoryType.EPISODIC: ["text"],
    MemoryType.SEMANTIC: ["text"],
    MemoryType.PROCEDURAL: ["when", "then"],
    MemoryType.NOTE: ["title", "text"],
}


@dataclass(frozen=True, kw_only=True)
class Words:
    """The text fields, under their API names. None means not given."""

    text: str | None = None
    title: str | None = None
    when: str | None = None
    then: str | None = None

    def given(self) -> dict[str, str]:
        return {name: value for name, value in vars(self).items() if value is not None}


@dataclass(frozen=True, kw_only=True)
class Draft:
    agent: str
    type: MemoryType
    words: Words
    tags: list[str] = field(default_factory=list)
    cues: list[str] = field(default_factory=list)
    paths: list[str] = field(default_factory=list)
    checkout: Checkout | None = None
    private: bool = False
    personal: bool = False
    pinned: bool = False
    replaces: str | None = None
    user_id: str | None = None
    expires_at: datetime | None = None


def fields_of(memory_type: MemoryType) -> list[str]:
    # A note may also say when it applies.
    optional = ["when"] if memory_type == MemoryType.NOTE else []
    return REQUIRED_FIELDS[memory_type] + optional


def words_of(memory_type: MemoryType, content: Content) -> Words:
    values = {"text": content.body, "then": content.body, **vars(content)}
    return Words(**{name: values[name] for name in fields_of(memory_type)})


def clean_content(memory_type: MemoryType, words: Words, redactor: Redactor) -> Content:
    given = {name: value for name, value in words.given().items() if value}
    required = REQUIRED_FIELDS[memory_type]
    rule = Content(when=given.get("when", ""), body=given.get("then", ""))
    if given.get("text") == rule.as_text(MemoryType.PROCEDURAL):
        del given["text"]  # An exported rule carries its joined text too.
    if unexpected := [name for name in given if name not in fields_of(memory_type)]:
        raise Invalid(
            f"A memory of type {memory_type} has {' and '.join(required)}, "
            f"not {' or '.join(unexpected)}."
        )
    for name in required:
        check_not_blank(given.get(name, ""), name)

    when, body = given.get("when", ""), given.get("text") or given["then"]
    if memory_type == MemoryType.NOTE:
        _check_size(body, "The note", limits.NOTE_BYTES, "Split it into several notes.")
        _check_size(when, "when", limits.MEMORY_BYTES, "Shorten it.")
    else:
        _check_size(when + body, "The memory", limits.MEMORY_BYTES, "Save long text as a note.")
    return Content(
        title=redactor.clean_line(given.get("title", ""), "title", TITLE_LENGTH),
        when=redactor.clean(when, "when"),
        body=redactor.clean(body, "then" if "then" in given else "text"),
    )


def _check_size(text: str, field: str, limit: int, advice: str) -> None:
    """Count each redaction marker as one byte, so that stored text can be edited or imported."""
    if (
        len(text) > limit * _MAX_GROWTH
        or len(_REDACTION_MARKER.sub("*", text).encode(errors="replace")) > limit
    ):
        check_size(text, field, limit, advice)


def clean_tags(tags: Iterable[str], redactor: Redactor) -> list[str]:
    # Check the count first, since redacting a huge list would take seconds.
    lines = {" ".join(tag.split()) for tag in tags} - {""}
    merge_tags(map(str.lower, lines))
    cleaned = {redactor.clean_line(tag, "A tag", TAG_LENGTH).lower()[:TAG_LENGTH] for tag in lines}
    return merge_tags(cleaned - {""})


def merge_tags(*groups: Iterable[str]) -> list[str]:
    tags = sorted({tag for group in groups for tag in group})
    if len(tags) > MAX_TAGS:
        raise TooLarge(f"That makes {len(tags):,} tags; the limit for a memory is {MAX_TAGS}.")
    return tags


def clean_cues(cues: Sequence[str], redactor: Redactor) -> list[str]:
    _check_count(cues, "cues", limits.MAX_CUES)
    cleaned = (redactor.clean_line(cue, "A cue", limits.CUE_LENGTH) for cue in cues)
    return merge_cues([cue for cue in cleaned if not is_blank(cue)])


def merge_cues(*groups: Iterable[str]) -> list[str]:
    """Past the limit the earliest are kept, since those are the author's own."""
    distinct: dict[str, str] = {}
    for cue in chain(*groups):
        distinct.setdefault(cue.casefold(), cue)
    return list(distinct.values())[: limits.MAX_CUES]


def clean_paths(paths: Sequence[str], redactor: Redactor) -> list[str]:
    _check_count(paths, "paths", limits.MAX_PATHS)
    cleaned = [redactor.clean_line(path, "A path", limits.PATH_LENGTH) for path in paths]
    for path in cleaned:
        if problem := glob_problem(path):
            raise Invalid(f"The path {quoted(path)} {problem}")
    return merge_paths(map(normalise_glob, cleaned))


def merge_paths(*groups: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, chain(*groups))))[: limits.MAX_PATHS]


def _check_count(values: Sequence[str], name: str, limit: int) -> None:
    if len(values) > limit:
        raise TooLarge(f"That makes {len(values):,} {name}; the limit for a memory is {limit}.")
