"""Lists the commands in real agents' chat histories that match a rule of the guard.

    python -m benchmarks.guard_histories FOLDER    # Markdown files from .specstory/history/

Only the text is judged, so this is the count before the guard looks at git and the disk. Nothing
here executes a command.
"""

import argparse
import re
from collections.abc import Iterator
from pathlib import Path

from benchmarks.guard import is_denied

_SHELL_TOOLS = r"Bash|Shell|shell|shell_command|exec_command|run_shell_command|run_terminal_\w+"
_TOOL_USE = re.compile(
    rf"(?s)Tool use: \*\*(?:{_SHELL_TOOLS})\*\*(?:(?!Tool use:).){{0,400}}?"
    r"(?:\n```bash\n(.*?)\n```|\n`([^`\n]+)`\n)"
)
# Older histories name no tool. There, a block that was run opens a turn and its output follows.
_BLOCK = re.compile(
    r"(?s)(?:\n---|\*\*Assistant\*\*_)\n\n+```bash\n((?:(?!\n```).)*)\n```\n\n+(?:```\n|---)"
)


def commands_in(history: str) -> Iterator[str]:
    for found in (_TOOL_USE if "Tool use:" in history else _BLOCK).finditer(history):
        if command := found[found.lastindex or 0].strip():
            yield command


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    files = sorted(parser.parse_args().folder.rglob("*.md"))
    histories = (file.read_text(encoding="utf-8", errors="replace") for file in files)
    commands = dict.fromkeys(command for each in histories for command in commands_in(each))
    matched = list(filter(is_denied, commands))
    for command in matched:
        print(f"  {command[:200]!r}")
    print(f"{len(matched)} of {len(commands)} distinct commands match a rule.")


if __name__ == "__main__":
    main()
