"""Tidy and untidy one file, in an order that loses nothing if it is interrupted.

The memories are stored and read back first, and the rules' copies and the topic files come next.
The file itself is replaced last, atomically. Each earlier step is idempotent.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from thyma.files.discovery import names_of
from thyma.files.document import parse
from thyma.files.edits import Edit, apply_edits
from thyma.files.measuring import Measurement, measure
from thyma.files.moves import hint_lines, hint_update, note_size, render
from thyma.files.plan_file import Choice, apply_plan
from thyma.files.planning import Plan, plan_moves
from thyma.files.pointers import BLANK_ID, Pointer
from thyma.files.protection import storage_problem
from thyma.files.remote import Remote
from thyma.files.restoring import NO_SUCH_MEMORY, Target, expand, restore, reworded
from thyma.files.rule_copies import RuleCopies
from thyma.files.textfile import FileChanged, TextFile, read_file, replace_file, require_writable
from thyma.files.topics import (
    changed_topic,
    topics_of,
    with_backlink,
    without_backlink,
    without_topic_text,
)
from thyma.shared.errors import ThymaError
from thyma.shared.text.decoding import is_unicode
from thyma.shared.text.limits import NOTE_BYTES

_ATTEMPTS = 5

Result = TypeVar("Result")


@dataclass(frozen=True)
class TidyResult:
    before: Measurement
    after: Measurement
    plan: Plan
    ids: list[str]
    edits: list[Edit]
    warnings: list[str] = field(default_factory=list)
    # The IDs whose copies in the repository were written or removed.
    copied: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class UntidyResult:
    before: Measurement
    after: Measurement
    edits: list[Edit]
    restored: list[Pointer]
    # Each pointer that stays, and why.
    left: list[tuple[Pointer, str]]
    warnings: list[str] = field(default_factory=list)


def preview_tidy(
    path: Path,
    tool: str | None,
    choices: list[Choice] | None,
    refused: Iterable[str] = (),
    encoding: str | None = None,
) -> TidyResult:
    """What `tidy_file` would do, with blank IDs. It needs no server."""
    before = measure(read_file(path, encoding), tool)
    document, refused = before.document, set(refused)
    lines = {b.start for b in document.blocks if refused and document.text(b) in refused}
    warnings: list[str] = []
    if choices is None:
        plan = plan_moves(document, [gauge.limit for gauge in before.gauges], lines)
    else:
        plan, warnings = apply_plan(document, choices, lines)
    if not (encoding or is_unicode(name := before.file.encoding.name)):
        warnings.append(
            f"{path.name} is not UTF-8, so it was read as {name}. --encoding names another."
        )
    return TidyResult(before, before, plan, [BLANK_ID] * len(plan.moves), [], warnings)


def with_ids(draft: TidyResult, ids: list[str], tool: str | None) -> TidyResult:
    if not ids:
        return draft
    result = render(draft.before.document, draft.plan.moves, ids)
    after = measure(draft.before.file.with_text(result.text), tool)
    return replace(draft, after=after, ids=ids, edits=result.edits)


def with_current_hint(done: TidyResult, tool: str | None) -> TidyResult:
    document = done.before.document
    if not (done.after.pointers and (update := hint_update(document))):
        return done
    edits = [*done.edits, *update]
    after = measure(document.file.with_text(apply_edits(document.lines, edits)), tool)
    return replace(done, after=after, edits=edits)


def tidy_file(
    path: Path,
    remote: Remote,
    tool: str | None = None,
    choices: list[Choice] | None = None,
    encoding: str | None = None,
) -> TidyResult:
    """Tidy a file. `choices` come from an edited plan; without them, the planner chooses."""
    refused: set[str] = set()
    done = _retrying(lambda: _tidy_once(path, remote, tool, choices, refused, encoding))
    _report(done.warnings, lambda: remote.report(done.after, "tidy", done.before, done.ids))
    return done


def _tidy_once(
    path: Path,
    remote: Remote,
    tool: str | None,
    choices: list[Choice] | None,
    refused: set[str],
    encoding: str | None,
) -> TidyResult:
    draft = preview_tidy(path, tool, choices, refused, encoding)
    document, moves = draft.before.document, draft.plan.moves
    copies = RuleCopies(document.repository) if document.repository else None
    if not moves and not (copies and draft.before.pointers):
        return draft
    names = names_of(path)
    if moves or hint_update(document):
        require_writable(path, names)
    if copies:
        copies.require_committable()
    ids = remote.store(document, moves, reword=choices is not None)
    if None in ids:  # The server detects a kind of secret that this client does not.
        spans = [range(m.start, m.end) for m, got in zip(moves, ids, strict=True) if got is None]
        lines = {line for span in spans for line in span}
        refused.update(document.text(block) for block in document.blocks if block.start in lines)
        raise FileChanged(f"The server would not keep the entries of {path} exactly.")
    done = with_ids(draft, [memory_id for memory_id in ids if memory_id], tool)
    pointed = (pointer.id for pointer in done.after.pointers if pointer.is_whole_line)
    targets = remote.targets([*done.ids, *pointed], done.after.file.text)
    _require_read_back(done, targets)
    done = with_current_hint(done, tool)
    if copies:
        changed, warnings = copies.update(targets)
        done = replace(done, copied=changed)
        done.warnings.extend(warnings)
    entries = [(move.original(document), each) for move, each in zip(moves, done.ids, strict=True)]
    done.warnings.extend(_edit_topics(path, entries, with_backlink))
    if done.edits:
        replace_file(document.file, done.after.file, names)
    return done


def _require_read_back(done: TidyResult, targets: Mapping[str, Target]) -> None:
    """Prove that what the server now holds would give the old file back."""
    document = done.before.document
    stored = [targets.get(memory_id) for memory_id in done.ids]
    notes = [move.note(document) for move in done.plan.moves]
    if [target and not target.is_trashed and target.text for target in stored] == notes:
        # Only this run's pointers: the file may have had others, and the hint, already.
        lines = set(render(document, done.plan.moves, done.ids).lines)
        back = expand(done.after.document, targets, lines, keep_hint=not hint_lines(document))
        if back.text == document.file.text:
            return
    raise ThymaError(
        f"The memories did not read back exactly, so {document.file.path} was left alone.",
        code="not_read_back",
    )


def update_topics(measurement: Measurement, remote: Remote) -> None:
    """Update the notes that hold a copy of a topic file that has since been edited."""
    document = measurement.document
    for memory_id, target in remote.targets(
        (p.id for p in measurement.pointers), measurement.file.text
    ).items():
        topic = changed_topic(target.text, document)
        if topic and (target.is_private or not document.is_personal):
            text = topic.appended_to(without_topic_text(target.text))
            if not storage_problem(text) and note_size(text) <= NOTE_BYTES:
                remote.update_topic(memory_id, text.strip())


def untidy_file(
    path: Path, remote: Remote | None, *, dry_run: bool = False, encoding: str | None = None
) -> UntidyResult:
    """Restore a file. The copies in `.thyma/rules` are the fallback for `remote`."""
    done = _retrying(lambda: _untidy_once(path, remote, dry_run, encoding))
    if remote and not dry_run:
        ids = [pointer.id for pointer in done.restored]
        _report(done.warnings, lambda: remote.report(done.after, "untidy", done.before, ids))
    return done


def has_every_copy(path: Path, encoding: str | None) -> bool:
    copies = RuleCopies.around(path.resolve().parent)
    pointers = [each for each in parse(read_file(path, encoding)).pointers() if each.is_whole_line]
    return bool(pointers) and all(copies.read(pointer.id) for pointer in pointers)


def _untidy_once(
    path: Path, remote: Remote | None, dry_run: bool, encoding: str | None
) -> UntidyResult:
    before = measure(read_file(path, encoding))
    memory_ids = [pointer.id for pointer in before.pointers]
    targets = remote.targets(memory_ids, before.file.text) if remote else {}
    copies = RuleCopies.around(path.resolve().parent)
    copied = {i: copy for i in memory_ids if i not in targets and (copy := copies.read(i))}
    targets |= {memory_id: copy.as_target() for memory_id, copy in copied.items()}
    result = restore(before.document, targets)
    after = measure(before.file.with_text(result.text))
    warnings = [
        f"{pointer.id} is in the trash; its text was put back all the same."
        for pointer in result.restored
        if targets[pointer.id].is_trashed
    ]
    warnings += [
        f"{pointer.id}: {NO_SUCH_MEMORY}. Its text came from {copied[pointer.id].path}."
        for pointer in result.restored
        if remote and pointer.id in copied
    ]
    warnings += [
        f'The pointer on line {pointer.line + 1} had words that its memory lacks: "{words}". '
        "Check that the file still says what they meant."
        for pointer, words in reworded(before.document, targets, result.restored)
    ]
    if result.restored and not dry_run:
        names = names_of(path)
        require_writable(path, names)
        entries = [
            (text, pointer.id)
            for pointer in result.restored
            for text in [targets[pointer.id].text, *(o.text for o in targets[pointer.id].originals)]
        ]
        warnings += _edit_topics(path, entries, without_backlink)
        replace_file(before.file, after.file, names)
        warnings += copies.remove_restored({each.id: targets[each.id] for each in result.restored})
    return UntidyResult(before, after, result.edits, result.restored, result.left, warnings)


def _edit_topics(
    index: Path, entries: Sequence[tuple[str, str]], edit: Callable[[TextFile, str], TextFile]
) -> list[str]:
    """Apply `edit` to the topic files that each entry links to. Returns warnings."""
    warnings = []
    for text, memory_id in dict.fromkeys(entries):
        for topic in topics_of(text, index):
            edited = edit(topic.file, memory_id)
            try:
                if edited != topic.file:
                    require_writable(topic.file.path)
                    replace_file(topic.file, edited)
            except FileChanged:
                raise
            except ThymaError as error:
                warnings.append(f"A topic file was left as it is. {error.message}")
    return warnings


def _retrying(attempt: Callable[[], Result]) -> Result:
    """Start again if the file changes meanwhile, so that a concurrent edit is kept."""
    for _ in range(_ATTEMPTS - 1):
        try:
            return attempt()
        except FileChanged:
            continue
    return attempt()


def _report(warnings: list[str], send: Callable[[], None]) -> None:
    try:
        send()
    except ThymaError as error:  # The file is already written, so this is only a warning.
        warnings.append(f"The server was not told the file's new size. {error.message}")
