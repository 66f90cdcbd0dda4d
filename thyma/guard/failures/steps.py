"""Splitting a command line into steps, each of which can fail on its own."""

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
# Followed by a digest, this word represents the step's input from a here-document or pipe.
INPUT_MARK = "<<"


@dataclass(frozen=True)
class Step:
    # A digest of the folder, variables, wrappers and words. If any changes, the step may succeed.
    key: str
    words: tuple[str, ...]
    is_masked: bool = False
    # Like `key` but without the arguments, which do not matter when the program is missing.
    program_key: str = ""


def _words(call: Call, workspace: Workspace) -> list[str]:
    """Paths become relative to the project's root, so that they match in every checkout."""
    words = (workspace.shorten(word) if word.startswith("/") else word for word in call.words)
    return [word.removeprefix("./")[:STEP_WORD_LENGTH] for word in words][:STEP_WORDS]


def _key(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def _step(call: Call, workspace: Workspace, prepared: list[list[str]]) -> Step:
    outer, folder, stdin = call.outermost, workspace.shorten(call.folder), call.input_text()
    outer_words, words = _words(outer, workspace), _words(call, workspace)
    launch = outer_words[: max(1, len(outer.words) - len(call.arguments))]
    program_folder = folder if "/" in call.words[0] else ""
    return Step(
        _key(folder, prepared, outer.assignments, outer_words, stdin),
        (*words[: STEP_WORDS - 1], INPUT_MARK + _key(stdin)[:8]) if stdin else tuple(words),
        call.is_masked,
        _key(program_folder, prepared, outer.assignments, launch, words[0]),
    )


def steps_of(calls: Sequence[Call], workspace: Workspace) -> list[Step]:
    leaves = [call for call in calls if not call.is_wrapper]
    steps = []
    prepared: list[list[str]] = []
    for call in leaves:
        if call.program not in _SCAFFOLDING:
            steps.append(_step(call, workspace, prepared))
        if call.program in _PREPARING or "activate" in call.words[1:2]:
            prepared.append(_words(call, workspace))
    return steps or [
        joined([Step(_key(call.words), tuple(_words(call, workspace))) for call in leaves])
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
