"""The files that a command line shows or edits. Codex, for one, has no other way to read."""

import glob
import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from thyma.guard.paths import alternatives, resolve
from thyma.guard.shell.calls import Call
from thyma.guard.shell.parser import parse_script
from thyma.hosts.base import patched_files
from thyma.shared.globs import MAX_FILES

_PROGRAMS = "cat bat nl tac less more head tail sed awk perl jq yq grep egrep rg tee apply_patch"
_OPENERS = frozenset(_PROGRAMS.split())
# Most commands open no file, and need not be parsed.
_MAY_OPEN = re.compile(rf"\b(?:{_PROGRAMS.replace(' ', '|')})\b|(?<!\d)>(?!&)")
_MAX_COMMAND_LENGTH = 100_000


def opened_files(command: str, folder: Path) -> list[str]:
    """Absolute paths. `folder` is where the command starts."""
    if len(command) > _MAX_COMMAND_LENGTH or not _MAY_OPEN.search(command):
        return []
    calls = parse_script(command, str(folder)).calls[:MAX_FILES]
    return list(islice((path for call in calls for path in _opened_by(call)), MAX_FILES))


def _opened_by(call: Call) -> Iterator[str]:
    created = call.output_files
    if call.program == "apply_patch":
        created += patched_files("\n".join([call.input_text(), *call.arguments]))
    elif call.program == "tee":
        created += (word for word in call.arguments if not word.startswith("-"))
    elif call.program in _OPENERS:
        # Only the disk can tell a file from a pattern, a script or an option's value.
        for word in call.arguments[:MAX_FILES]:
            for each in alternatives(word):
                yield from _existing(resolve(call.folder, each))
    yield from (resolve(call.folder, word) for word in created if "$" not in word)


def _existing(path: str) -> list[str]:
    """Only the last part may have a wildcard, so that no hook walks a whole tree."""
    folder, name = os.path.split(path)
    if "\0" in path:
        return []
    # `.*` is far more often a pattern for grep.
    if "*" in name and re.search(r"\w", name):
        matches = glob.iglob(f"{glob.escape(folder)}/{name}")  # noqa: PTH207
        return sorted(filter(os.path.isfile, islice(matches, MAX_FILES)))
    return list(filter(os.path.isfile, [path]))
