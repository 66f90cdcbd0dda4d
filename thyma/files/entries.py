"""Classify each block of a file: whether it may move, and with which trigger."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

from thyma.files import phrases
from thyma.files.document import Block, Document, is_lead_in
from thyma.files.moves import Move, note_size
from thyma.files.pointers import BLANK_ID, MARKER, POINTER_LENGTH
from thyma.files.protection import Reason, protections, storage_problem
from thyma.files.topics import Topic, shareable_topics
from thyma.files.triggers import TriggerWriter, Wording, is_about_the_user, is_absolute
from thyma.shared.text.limits import NOTE_BYTES

# A pointer that saves fewer bytes than this is not worth a look-up.
_MIN_BYTES_SAVED = 40
_REFERS_TO_CONTEXT = re.compile(
    r"(?i)\b(?:see|as|the|described|shown|listed|\w+s) (?:above|below)\b(?! \d)"
    r"|\b(?:above|below)[.,:)]"
)
_STANDING_HEADING = re.compile(
    r"(?i)\b(?:never|always|non-negotiable|mission-critical|(?:critical|hard|golden) rules|^no )"
    r"|^(?:(?:user|my|personal)(?:'s)? )?preferences$|^user profile$|^about (?:me|the user)$"
)


@dataclass(frozen=True)
class Entry:
    block: Block
    text: str
    # Why it can never move.
    protection: Reason | None = None
    wording: Wording | None = None
    topic: Topic | None = None
    # Why it moves only when the file is too full.
    caution: Reason | None = None

    @property
    def is_long(self) -> bool:
        # A CJK character counts as two.
        width = len(self.text) + len(phrases.CJK.findall(self.text[:POINTER_LENGTH]))
        return width > POINTER_LENGTH and self.block.kind != "heading"

    @property
    def reason_to_stay(self) -> Reason:
        return self.protection or self.caution or Reason.LITTLE_GAIN

    def move(self, wording: Wording) -> Move:
        return Move(self.block.start, self.block.end, wording.trigger, wording.title, self.topic)

    def is_worth_moving(self, document: Document) -> bool:
        if self.protection or self.caution or not self.wording or not self.is_long:
            return False
        pointer = self.move(self.wording).pointer(document, BLANK_ID).rstrip()
        return note_size(self.text) - note_size(pointer) >= _MIN_BYTES_SAVED


def read_entries(document: Document, writer: TriggerWriter) -> list[Entry]:
    front_matter = document.source(0, document.front_matter_lines)
    always_applies = bool(re.search(r"\balwaysApply: *true", front_matter))
    return [
        Entry(block, document.text(block), protection)
        if protection or block.kind in ("heading", "rule")
        else _classify(document, block, writer, always_applies)
        for block, protection in zip(document.blocks, protections(document), strict=True)
    ]


def with_good_triggers(entries: Mapping[int, Entry], document: Document) -> list[int]:
    """The indexes of the entries that move even when the file is not full."""
    # A lead-in that many entries share, such as "Example comment", is a useless trigger.
    uses = Counter(entry.wording.title for entry in entries.values() if entry.wording)
    return [
        index
        for index, entry in entries.items()
        if entry.wording
        and (entry.wording.is_explicit or uses[entry.wording.title] <= 2)
        and entry.is_worth_moving(document)
    ]


def _classify(
    document: Document, block: Block, writer: TriggerWriter, always_applies: bool
) -> Entry:
    text = document.text(block)
    entry = Entry(block, text, topic=_only_topic(text, document))
    if block.kind not in ("code", "table") and (entry.is_long or is_absolute(text)):
        entry = replace(entry, wording=writer.for_entry(text, block.headings, entry.topic))
    # The paragraph under the title says what the project is, which every task needs.
    is_introduction = block.kind == "paragraph" and block in document.blocks[:3]
    is_introduction &= document.blocks[0].level < 2 and not entry.wording and len(text) < 1000
    # Every task also needs to know who the user is, and how they like to work.
    is_personal = is_about_the_user(text) or (entry.topic and entry.topic.type == "user")
    caution = _caution(entry, bool(always_applies or is_introduction or is_personal))
    if caution is None and _runs_into_list(document, block):
        caution = Reason.CONTEXT
    return replace(entry, caution=caution)


def _runs_into_list(document: Document, block: Block) -> bool:
    """With no gap between them, a paragraph introduces a list even without a colon."""
    following = "".join(document.prose[block.end : block.end + 1])
    return block.kind == "paragraph" and bool(MARKER.match(following))


def _only_topic(text: str, document: Document) -> Topic | None:
    topics = shareable_topics(text, document)
    if len(topics) != 1 or storage_problem(topics[0].body):
        return None
    return topics[0] if note_size(topics[0].appended_to(text)) <= NOTE_BYTES else None


def _caution(entry: Entry, always_applies: bool) -> Reason | None:
    text, wording, headings = entry.text, entry.wording, entry.block.headings
    if not (wording and wording.is_explicit):
        if always_applies or any(map(_STANDING_HEADING.search, headings[1:] or headings)):
            return Reason.STANDING
        if entry.block.kind != "code" and is_absolute(text) and not (wording and entry.is_long):
            return Reason.STANDING
    if entry.block.kind == "item" and text[0].isdigit():
        return Reason.STEP
    if is_lead_in(text) or _REFERS_TO_CONTEXT.search(text):
        return Reason.CONTEXT
    return None if wording else Reason.NO_TRIGGER
