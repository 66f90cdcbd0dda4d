"""Architecture decision records: which are in force, and what each decided."""

import re
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath

from thyma.files.document import Block, Document
from thyma.repository.seeding.splitting import Passage, front_matter_of, without_markup
from thyma.shared.transfer.front_matter import value_of

MAX_DECISION = 4000
_FOLDER = re.compile(r"adrs?|(?:.*[-_ ])?decisions?(?:[-_ ](?:records?|log))?", re.IGNORECASE)
_NOT_A_RECORD = re.compile(
    r"(?:readme|index|toc|changelog)\.md|(?:adr|\d|x+|[-_ ])*template\.md", re.IGNORECASE
)
_NOT_IN_FORCE = re.compile(
    r"\b(?:super[sc]eded(?! (?:adr|\d))|replaced by|rejected|declined|deprecated|obsoleted?|"
    r"withdrawn|abandoned|reverted|retired|cancell?ed|proposed|proposal|draft|pending|on hold|"
    r"deferred|postponed|(?:in|under) (?:review|discussion)|not accepted)\b",
    re.IGNORECASE,
)
_IN_FORCE = re.compile(r"(?<!not )\b(?:accepted|approved|adopted|implemented)\b", re.IGNORECASE)
_IN_PART = re.compile(r"\b(?:partial\w*|partly|in part|parts? of)\b", re.IGNORECASE)
_ENDED = re.compile(r"super[sc]eded by|replaced by|deprecated|obsolete", re.IGNORECASE)
_STATUS_LINE = re.compile(
    r"^[ \t>|*_+-]*+(?:status[*_ ]*+[:|](.*)|(super[sc]eded by\b.*\d.*))",
    re.IGNORECASE | re.MULTILINE,
)
_SUPERSEDES = re.compile(
    r"^[^\n]{0,100}?\bsuper[sc]edes\W{0,6}(?:ADR|decision|record)?\W{0,3}(\d{1,8})\b.*",
    re.IGNORECASE | re.MULTILINE,
)
_NOISE = re.compile(r"~~.*?~~|\]\([^)]*+\)")
_DECISION = re.compile(r"[\W\d]*(?:the )?decisions?(?: outcome| made)?\W*", re.IGNORECASE)


def is_decision_record(name: str) -> bool:
    path = PurePosixPath(name)
    if path.suffix.lower() != ".md" or _NOT_A_RECORD.fullmatch(path.name):
        return False
    return any(map(_FOLDER.fullmatch, path.parts[:-1])) or bool(re.match(r"(?i)adr-?\d", path.name))


def decisions_in_force(records: Mapping[str, Document]) -> dict[str, Passage]:
    """One passage for each record, by file. The newer record may be the only one that says so."""
    current = {name: each for name, each in records.items() if _is_in_force(_status(each))}
    superseded = {
        (PurePosixPath(name).parent, int(found[1]))
        for name, document in current.items()
        for found in _SUPERSEDES.finditer("".join(document.lines))
        if not _IN_PART.search(found[0])
    }
    return {
        name: passage
        for name, document in current.items()
        if (PurePosixPath(name).parent, _number(name)) not in superseded
        and (passage := _decision(document))
    }


def _number(name: str) -> int | None:
    digits = re.search(r"\d{1,8}", PurePosixPath(name).name)
    return int(digits[0]) if digits else None


def _status(document: Document) -> str:
    front_matter = front_matter_of(document)
    document = without_markup(document)
    titles = [block.title for block in document.blocks if block.kind == "heading"]
    successor = value_of(front_matter, "superseded[-_ ]?by")
    parts = [
        value_of(front_matter, "status"),
        "" if successor in ("", "[]", "~", "null") else "superseded",
        *("".join(groups) for groups in _STATUS_LINE.findall("\n".join(document.prose))[:3]),
        *(title for title in titles if title.lower().startswith("status")),
        # As in "[Superseded] Use Redis".
        *re.findall(r"[\[(](\w+)[\])]", "".join(titles[:1])),
        *map(document.text, _under(document, re.compile(r"\W*status\W*", re.IGNORECASE))),
    ]
    return _NOISE.sub("", "\n".join(filter(None, parts))).strip()


def _is_in_force(status: str) -> bool:
    """A status may be a log, as in "Proposed 2021, accepted 2022", so its last word counts."""
    lines = [line for line in status.splitlines() if not _IN_PART.search(line)]
    status = "\n".join(lines)
    against = [found.start() for found in _NOT_IN_FORCE.finditer(status)]
    in_favour = [found.start() for found in _IN_FORCE.finditer(status)]
    return not against or (not _ENDED.search(status) and max(in_favour, default=-1) > against[-1])


def _under(document: Document, heading: re.Pattern[str]) -> Iterator[Block]:
    return (block for block in document.blocks if any(map(heading.fullmatch, block.headings)))


def _decision(original: Document) -> Passage | None:
    """The section that states the decision or, in a record without one, its opening."""
    document = without_markup(original)
    front_matter = front_matter_of(original)
    titles = [block.title for block in document.blocks if block.kind == "heading"]
    title = value_of(front_matter, "title") or "".join(titles[:1])
    blocks = list(_under(document, _DECISION)) or document.blocks[1 if titles else 0 :]
    if not blocks:
        return None
    kept, size = list[str](), 0
    for block in blocks:
        if (size := size + len(document.text(block))) > MAX_DECISION and kept:
            kept.append("(The record continues.)")
            break
        kept.append(document.text(block))
    if _IN_PART.search(status := _status(original)):
        kept.insert(0, f"Status: {' '.join(status.split())}")
    return Passage((f"Decision: {title}",), "\n\n".join(kept), blocks[-1].end)
