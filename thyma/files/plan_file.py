"""`tidy --plan` and `--apply`: the calling agent chooses the entries and writes the triggers.

Entries are keyed by their content, not their position, so a plan survives other edits to the file.
"""

import hashlib
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

from thyma.files.document import CODE_SPAN, Document
from thyma.files.entries import Entry, read_entries
from thyma.files.moves import Move, split_to_fit
from thyma.files.phrases import shorten
from thyma.files.planning import Plan
from thyma.files.pointers import ANY_ID, BLANK_ID, POINTER_LENGTH, TRIGGER_LENGTH
from thyma.files.protection import Reason, storage_problem
from thyma.files.triggers import TITLE_LENGTH, TriggerWriter
from thyma.shared.errors import ThymaError
from thyma.shared.text.decoding import parse_edited_json

VERSION = 1
_INSTRUCTIONS = (
    "An entry moves into Thyma if it has a trigger. Those filled in are suggestions: improve "
    f"them, add others, or set one to null. A trigger is one line of at most {TRIGGER_LENGTH} "
    'characters that says when the rule applies, such as "Before merging scheduler changes". '
    "To put several neighbouring entries behind one pointer, set the first one's `through` to the "
    "last one's key. Give each entry that moves two or three `cues`: example tasks that will need "
    "it. Leave rules that apply to every task. Entries without a trigger may be dropped from the "
    "plan, and only key, trigger, title, cues and through are read. "
    "Then run `thyma tidy FILE --agent NAME --apply PLAN`."
)


class BadPlan(ThymaError):
    code = "invalid_plan"


@dataclass(frozen=True)
class Choice:
    key: str
    through: str
    trigger: str
    title: str
    cues: tuple[str, ...]


def write_plan(plan: Plan, sizes: dict[str, Any], path: str) -> dict[str, Any]:
    keyed = _keyed(plan.entries)
    starts = {move.start: move for move in plan.moves}
    ends = {entry.block.end: key for key, entry in keyed.items()}
    entries = []
    for key, entry in keyed.items():
        if entry.protection is None:
            move = starts.get(entry.block.start)
            last = ends.get(move.end) if move else None
            entries.append(
                {
                    "key": key,
                    "line": entry.block.start + 1,
                    "kind": entry.block.kind,
                    "text": entry.text,
                    "caution": entry.caution.name.lower() if entry.caution else None,
                    "trigger": move.trigger if move else None,
                    "title": move.title if move else None,
                    "cues": [],
                    "through": last if last != key else None,
                }
            )
    head = {"version": VERSION, "instructions": _INSTRUCTIONS, "file": path}
    return head | sizes | {"entries": entries}


def read_plan(text: str) -> list[Choice]:
    try:
        plan = parse_edited_json(text)
    except ValueError as error:
        raise BadPlan(f"The plan is not JSON ({error}). Start from `thyma tidy --plan`.") from None
    if not isinstance(plan, dict) or not isinstance(plan.get("entries"), list):
        raise BadPlan("The plan has no list of `entries`. Start from `thyma tidy --plan`.")
    if str(plan.get("version", VERSION)) != str(VERSION):
        raise BadPlan(f"This Thyma reads plans of version {VERSION}, not {plan['version']!r}.")
    choices = [_choice(number, entry) for number, entry in enumerate(plan["entries"], 1)]
    return [choice for choice in choices if choice.trigger]


def _choice(number: int, entry: object) -> Choice:
    fields = entry if isinstance(entry, dict) else {}
    values = [fields.get(name) or "" for name in ("key", "through", "trigger", "title")]
    if not values[0] or not all(isinstance(value, str) for value in values):
        raise BadPlan(f"Entry {number} of the plan needs a `key`, and its fields must be text.")
    key, through, trigger, title = (value.strip() for value in values)
    for name, words in (("trigger", trigger), ("title", title)):
        if words and (storage_problem(words) or len(words.splitlines()) > 1):
            raise BadPlan(f"The {name} of {key} must be one line of plain text, with no secret.")
    prose = f" {CODE_SPAN.sub('code', trigger)}"
    if ANY_ID.search(trigger) or "<!--" in prose or " @" in prose:
        raise BadPlan(
            f"The trigger of {key} holds a memory ID, a comment or an @import. "
            "Leave it out, or put an @word in backticks."
        )
    cues = fields.get("cues") or []
    if not isinstance(cues, list) or not all(isinstance(cue, str) for cue in cues):
        raise BadPlan(f"The `cues` of {key} must be a list of texts.")
    title = title or shorten(trigger, TITLE_LENGTH)
    return Choice(key, through or key, trigger, title, tuple(cues))


def apply_plan(
    document: Document, choices: list[Choice], refused: Collection[int] = ()
) -> tuple[Plan, list[str]]:
    """The moves that were chosen, and a warning for each that cannot be made."""
    entries = read_entries(document, TriggerWriter(document))
    indexes = {key: index for index, key in enumerate(_keyed(entries))}
    moves: list[Move] = []
    warnings = []
    for choice in choices:
        if choice.key not in indexes or choice.through not in indexes:
            warnings.append(f'Skipped "{choice.trigger}": its entry has changed or already moved.')
            continue
        span = entries[indexes[choice.key] : indexes[choice.through] + 1]
        move = _move(document, choice, span)
        parts = split_to_fit(move, document)
        problems = [entry.protection for entry in span]
        problems += [storage_problem(part.note(document)) for part in parts]
        problems += [Reason.UNSTORABLE] if not parts or move.start in refused else []
        if problem := next(filter(None, problems), None):
            warnings.append(f"Left line {move.start + 1} where it is: {problem}.")
        else:
            moves += parts
    moves.sort(key=lambda move: move.start)
    for earlier, later in pairwise(moves):
        if later.start < earlier.end:
            raise BadPlan(
                f'"{later.trigger}" lies inside "{earlier.trigger}". Set one trigger to null.'
            )
    return Plan(moves, entries), warnings


def _move(document: Document, choice: Choice, span: list[Entry]) -> Move:
    if not span:
        raise BadPlan(f"The `through` of {choice.key} comes before it in the file.")
    if span[-1].block.kind == "heading":
        raise BadPlan(f"{choice.through} is a heading. Set `through` to its section's last entry.")
    move = Move(
        span[0].block.start, span[-1].block.end, choice.trigger, choice.title, cues=choice.cues
    )
    if not document.file.encoding.can_hold(choice.trigger):
        raise BadPlan(f"The file's encoding cannot hold the trigger of {choice.key}.")
    if (excess := len(move.pointer(document, BLANK_ID).rstrip()) - POINTER_LENGTH) > 0:
        raise BadPlan(
            f"The trigger of {choice.key} is too long: a pointer has at most {POINTER_LENGTH} "
            f"characters. Shorten it by {excess}."
        )
    return replace(move, topic=span[0].topic) if len(span) == 1 else move


def _keyed(entries: list[Entry]) -> dict[str, Entry]:
    keyed, seen = {}, Counter[str]()
    for entry in entries:
        digest = hashlib.sha256(entry.text.encode("utf-8", "surrogatepass")).hexdigest()[:10]
        seen[digest] += 1
        keyed[digest if seen[digest] == 1 else f"{digest}-{seen[digest]}"] = entry
    return keyed
