"""The parts of a command line that can fail by themselves."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass

from thyma.guard.paths import Workspace
from thyma.guard.shell.calls import Call
from thyma.shared.text.limits import STEP_WORD_LENGTH, STEP_WORDS

_SCAFFOLDING = frozenset(
    {"cd", "pushd", "popd", "echo", "printf", "set", "true", ":", "sleep", "exit"}
)
# These change how the rest of the line runs.
_PREPARING = frozenset({"source", ".", "nvm", "fnm", "eval"})
# With a digest, it stands among a step's words for what a here-document or a pipe feeds it.
INPUT_MARK = "<<"


@dataclass(frozen=True)
class Step:
    # Stands for the folder, variables, wrappers and words: with any of them changed it may work.
    key: str
    words: tuple[str, ...]
    is_masked: bool = False
    # The same for any arguments, since a program that is missing is missing for all of them.
    program_key: str = ""


def _words(call: Call, place: Workspace) -> list[str]:
    """Paths are from the project's root, so that they are the same in every checkout."""
    words = (place.shorten(word) if word.startswith("/") else word for word in call.words)
    return [word.removeprefix("./")[:STEP_WORD_LENGTH] for word in words][:STEP_WORDS]


def _key(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def _step(call: Call, place: Workspace, prepared: list[list[str]]) -> Step:
    outer, where, fed = call.outermost, place.shorten(call.folder), call.input_text()
    typed, words = _words(outer, place), _words(call, place)
    launch = typed[: max(1, len(outer.words) - len(call.arguments))]
    return Step(
        _key(where, prepared, outer.assignments, typed, fed),
        (*words[: STEP_WORDS - 1], INPUT_MARK + _key(fed)[:8]) if fed else tuple(words),
        call.is_masked,
        _key(where * ("/" in call.words[0]), prepared, outer.assignments, launch, words[0]),
    )


def steps_of(calls: Sequence[Call], place: Workspace) -> list[Step]:
    leaves = [call for call in calls if not call.is_wrapper]
    steps = []
    prepared: list[list[str]] = []
    for call in leaves:
        if call.program not in _SCAFFOLDING:
            steps.append(_step(call, place, prepared))
        if call.program in _PREPARING or "activate" in call.words[1:2]:
            prepared.append(_words(call, place))
    return steps or [
        joined([Step(_key(call.words), tuple(_words(call, place))) for call in leaves])
    ]


def joined(steps: Sequence[Step]) -> Step:
    """A chain as one step, for when nothing shows which part of it failed."""
    if len(steps) == 1:
        return steps[0]
    words = [word for step in steps for word in step.words]
    return Step(_key([step.key for step in steps]), tuple(words[:STEP_WORDS]))


def with_chain(steps: list[Step]) -> list[Step]:
    deciding = [step for step in steps if not step.is_masked]
    return [*steps, joined(deciding)] if len(deciding) > 1 else steps


def operands_of(words: Sequence[str]) -> list[str]:
    return [word for word in words if not word.startswith("-")]
