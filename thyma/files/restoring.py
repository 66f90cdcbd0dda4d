"""Replace pointers with the text of their memories."""

import textwrap
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from thyma.files.document import Document, as_note
from thyma.files.edits import Edit, apply_edits
from thyma.files.pointers import MARKER, Pointer, fingerprint, trigger_in
from thyma.files.textfile import NEWLINE, line_end, usual_newline
from thyma.files.topics import without_topic_text

NO_SUCH_MEMORY = "this project has no such memory"


@dataclass(frozen=True)
class Original:
    """The exact characters that one pointer replaced, in the file with this fingerprint."""

    fingerprint: str
    line: int
    text: str


@dataclass(frozen=True)
class Target:
    """The memory behind a pointer: its current text, and its originals, newest first."""

    text: str
    originals: Sequence[Original] = ()
    is_trashed: bool = False
    trigger: str = ""
    is_private: bool = False


@dataclass(frozen=True)
class Restoration:
    text: str
    edits: list[Edit]
    restored: list[Pointer]
    # Each pointer that stays, and why.
    left: list[tuple[Pointer, str]]


def restore(document: Document, targets: Mapping[str, Target]) -> Restoration:
    is_unedited = _is_unedited(document, targets)
    pointers, left = document.pointers(), []
    for pointer in pointers:
        target = targets.get(pointer.id)
        if target is None:
            left.append((pointer, NO_SUCH_MEMORY))
        elif not pointer.is_whole_line:
            left.append((pointer, "its line says more than a pointer does"))
        elif is_unedited and not target.originals:
            left.append((pointer, "it was there before the tidy; untidy again to replace it too"))
        elif not document.file.encoding.can_hold(without_topic_text(target.text)):
            left.append((pointer, "the file's encoding cannot hold its text"))
    lines = {pointer.line for pointer in pointers} - {pointer.line for pointer, _ in left}
    result = expand(document, targets, lines, keep_hint=bool(left) and not is_unedited)
    return replace(result, left=left)


def reworded(
    document: Document, targets: Mapping[str, Target], pointers: Sequence[Pointer]
) -> list[tuple[Pointer, str]]:
    """The pointers whose trigger differs from the stored one, as after an edit by hand."""
    if _is_unedited(document, targets):
        return []
    triggers = (
        (each, trigger_in(document.joined(each.first_line, each.line))) for each in pointers
    )
    return [(each, words) for each, words in triggers if words not in targets[each.id].trigger]


def _is_unedited(document: Document, targets: Mapping[str, Target]) -> bool:
    current = fingerprint(document.file.text)
    originals = (original for target in targets.values() for original in target.originals)
    return any(original.fingerprint == current for original in originals)


def expand(
    document: Document, targets: Mapping[str, Target], at: Collection[int], *, keep_hint: bool
) -> Restoration:
    """Replace the pointers on these lines."""
    lines, current = document.lines, fingerprint(document.file.text)
    is_mixed = len(set(NEWLINE.findall(document.file.text))) > 1
    newline = usual_newline(document.file.text)
    exact = {
        (memory_id, original.line): original
        for memory_id, target in targets.items()
        for original in target.originals
        if original.fingerprint == current and _is_current(original, target)
    }
    restored = [pointer for pointer in document.pointers() if pointer.line in at]
    edits = []
    for pointer in restored:
        line = lines[pointer.line]
        if original := exact.get((pointer.id, pointer.line)):
            text = original.text
        else:
            text = in_place_of(lines[pointer.first_line], targets[pointer.id])
            text = _added_words(document, pointer, targets[pointer.id]) + text
            # This clone may have other line ends than the one that was tidied.
            if not (is_mixed and "\r" in text):
                text = NEWLINE.sub(line_end(line) or newline, text)
        edits.append(Edit(pointer.first_line, pointer.line + 1, text + line_end(line)))
    hint = document.hint()
    if hint is not None and restored and not keep_hint:
        has_gap = hint.stop < len(lines) and not lines[hint.stop].strip()
        edits.append(Edit(hint.start, hint.stop + 1 if has_gap else hint.stop, ""))
    return Restoration(apply_edits(lines, edits), edits, restored, [])


def _is_current(original: Original, target: Target) -> bool:
    return as_note(original.text) in (target.text, without_topic_text(target.text))


def _added_words(document: Document, pointer: Pointer, target: Target) -> str:
    """The trigger as a line of its own, if a user has added words to it. Otherwise ""."""
    words = trigger_in(document.joined(pointer.first_line, pointer.line))
    if not target.trigger or target.trigger not in words or words == target.trigger:
        return ""
    marker = MARKER.match(document.prose[pointer.first_line])
    return f"{marker[0] if marker else ''}{words}\n"


def in_place_of(line: str, target: Target) -> str:
    """The memory's text, with the list marker and indentation of the pointer's line."""
    unchanged = next((each for each in target.originals if _is_current(each, target)), None)
    text = unchanged.text if unchanged else without_topic_text(target.text).strip()
    place = MARKER.match(line)
    if place is None:
        return text
    was_item = not target.originals or MARKER.match(target.originals[0].text)
    if was_item and not MARKER.match(text):
        marker = f"{place[2]} "
        text = marker + textwrap.indent(text, " " * len(marker)).lstrip(" ")
    return text if text.startswith((" ", "\t")) else textwrap.indent(text, place[1])
