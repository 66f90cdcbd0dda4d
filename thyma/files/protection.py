"""What must stay in a memory file, and why."""

import os
import re
from enum import StrEnum

from thyma.files.document import CODE_SPAN, Block, Document
from thyma.files.managed import TAG_LINE, managed_lines
from thyma.files.pointers import ANY_ID, HINT_START
from thyma.shared.text.redaction import redact


class Reason(StrEnum):
    """Why an entry was left. The names are part of `tidy --json`."""

    MANAGED = "in a block that another tool manages"
    HTML = "HTML, or holding a comment"
    IMPORT = "importing another file"
    DEFINITION = "defining a link that other lines use"
    POINTER = "already pointing at a memory"
    SECRET = "holding what looks like a secret"
    UNSTORABLE = "holding text that would not read back exactly"
    STANDING = "standing rules, which apply to every task"
    STEP = "numbered steps"
    CONTEXT = "depending on the text around them"
    NO_TRIGGER = "offering no good trigger"
    LITTLE_GAIN = "gaining too little from a pointer"


_AT_PATH = re.compile(r"(?<![^\s(*_])@(\[[^\]\n]{0,200}+\]\(|[\w.~/\\-]++)")
_DEFINITION = re.compile(r"^ {0,3}\[[^\]\n]{1,200}+\]: *+\S++(?: ++[\"'(].*)?$|^\[\^\w+\]:", re.M)
# Control characters, and bytes that were not valid in the file's encoding.
_UNSTORABLE = re.compile("[\0-\x08\x0b\x0e-\x1f\x7f\ud800-\udfff]")


def protections(document: Document) -> list[Reason | None]:
    """For each block, the reason that it can never move."""
    managed = managed_lines(document)
    return [
        Reason.MANAGED if any(managed[block.start : block.end]) else _protection(document, block)
        for block in document.blocks
    ]


def storage_problem(text: str) -> Reason | None:
    if _UNSTORABLE.search(text) or not text.strip():
        return Reason.UNSTORABLE
    return Reason.SECRET if redact(text).kinds else None


def _protection(document: Document, block: Block) -> Reason | None:
    prose = "\n".join(document.prose[block.start : block.end])
    if ANY_ID.search(prose) or HINT_START in prose:
        return Reason.POINTER
    prose = CODE_SPAN.sub("code", prose)
    if block.kind == "html" or "<!--" in prose or TAG_LINE.search(prose):
        return Reason.HTML
    if "@" in prose and any(_is_import(name, document) for name in _AT_PATH.findall(prose)):
        return Reason.IMPORT
    if _DEFINITION.search(prose):
        return Reason.DEFINITION
    return storage_problem(document.text(block))


def _is_import(name: str, document: Document) -> bool:
    """`@docs/git.md` and `@README` are imports; `@theme` and `@scope/package` are not."""
    name = name.rstrip("._")
    if name.startswith(("[", "./", "../", "~/", "/")) or re.search(r"\.[A-Za-z]\w{0,4}$", name):
        return True
    return os.path.isfile(document.file.path.parent / name)  # noqa: PTH113 - never raises
