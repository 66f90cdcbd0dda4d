"""Validation and redaction of all incoming text."""

import re
import unicodedata
from datetime import timedelta

from projects.errors import Invalid, TooLarge
from thyma.shared.text.display import shorten
from thyma.shared.text.durations import parse_duration
from thyma.shared.text.limits import describe_size
from thyma.shared.text.names import NAME_LENGTH as NAME_LENGTH
from thyma.shared.text.names import name_problem
from thyma.shared.text.redaction import redact
from thyma.shared.text.user_ids import user_id_problem

_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


def check_storable(text: str, field: str) -> None:
    """Reject NUL bytes and lone surrogates, which Postgres cannot store."""
    if "\x00" in text:
        raise Invalid(f"{field} contains a NUL byte. Send text, not binary data.")
    if _LONE_SURROGATE.search(text):
        raise Invalid(f"{field} is not valid Unicode: it has a lone surrogate. Send UTF-8 text.")


def check_size(text: str, field: str, limit: int, advice: str = "Shorten it.") -> None:
    size = len(text.encode(errors="replace"))
    if size > limit:
        raise TooLarge(
            f"{field} has {size:,} bytes; the limit is {describe_size(limit)}. {advice}",
            limit=limit,
        )


def is_blank(text: str) -> bool:
    # Format characters, such as a zero-width space or a BOM, are as blank as spaces.
    return all(letter.isspace() or unicodedata.category(letter) == "Cf" for letter in text)


def check_not_blank(text: str, field: str) -> None:
    if is_blank(text):
        raise Invalid(f"{field} is empty. Give it some text.")


def quoted(text: str) -> str:
    """Quote the caller's input for an error message, redacted and shortened."""
    return f"'{shorten(redact(text[:1000]).text, 70)}'"


def clean_name(typed: str, kind: str, *, spaces: bool = False) -> str:
    name = unicodedata.normalize("NFC", typed.strip())
    if problem := name_problem(name, spaces=spaces):
        raise Invalid(f"{quoted(typed)} is not a valid {kind} name. {problem}", code="invalid_name")
    if redact(name).kinds:
        raise Invalid(f"That {kind} name looks like a secret. Choose another.", code="invalid_name")
    return name


def check_user_id(user_id: str) -> None:
    if problem := user_id_problem(user_id):
        raise Invalid(f"That is not a valid user_id. {problem}", code="invalid_user_id")


def clean_duration(typed: str, field: str) -> timedelta:
    try:
        return parse_duration(typed)
    except ValueError as error:
        raise Invalid(f"{field} cannot be {quoted(typed)}. {error}") from None


class Redactor:
    """Validates and redacts the fields of one write, and collects the kinds of secret found."""

    def __init__(self) -> None:
        self.kinds: list[str] = []

    def clean(self, text: str, field: str) -> str:
        if not text:
            return text  # Most fields of most writes.
        check_storable(text, field)
        redacted = redact(text)
        self.kinds += [kind for kind in dict.fromkeys(redacted.kinds) if kind not in self.kinds]
        return redacted.text

    def clean_line(self, text: str, field: str, length: int) -> str:
        line = " ".join(text.split())
        if len(line) <= length:
            line = self.clean(line, field)
        if len(line) > length:
            raise TooLarge(f"{field} has {len(line):,} characters; the limit is {length}.")
        return line
