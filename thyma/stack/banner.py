"""The next steps that `thyma up` prints, as commands that work as printed in the user's shell."""

import os
import shlex
import shutil
import sys
import sysconfig
from pathlib import Path

from thyma.shared.home import home_dir

EXAMPLES = (
    'learn billing-agent "Acme Corp payment terms are Net-30"',
    'context billing-agent "what are Acme Corp\'s payment terms?"',
)


def next_steps(*, on_free: bool) -> str:
    examples = ("plan", *EXAMPLES[1:]) if on_free else EXAMPLES
    lines = ["Try:", "", *(f"  {command_line(example)}" for example in examples)]
    lines += ["", "To connect your coding tools, run `thyma install` in a repository."]
    if exports := _exports():
        lines += ["", "To type just `thyma`, run this, and add it to your shell's profile:", ""]
        lines += [f"  {line}" for line in exports]
    return "\n".join(lines)


def command_line(arguments: str) -> str:
    program = "thyma" if _is_on_path() else shlex.quote(str(_executable()))
    return " ".join([*_home_assignment(), program, arguments])


def _exports() -> list[str]:
    if _is_on_path():
        return []
    folder = shlex.quote(str(_executable().parent))
    # Append, so that our `python` shadows no other. Prepend if another `thyma` is on the PATH.
    path = f'{folder}:"$PATH"' if shutil.which("thyma") else f'"$PATH":{folder}'
    return [f"export {assignment}" for assignment in (f"PATH={path}", *_home_assignment())]


def _home_assignment() -> list[str]:
    return [f"THYMA_HOME={shlex.quote(str(home_dir()))}"] if os.environ.get("THYMA_HOME") else []


def _is_on_path() -> bool:
    found = shutil.which("thyma")
    return found is not None and Path(found).resolve() == _executable().resolve()


def _executable() -> Path:
    called = Path(sys.argv[0]).absolute()
    return called if called.name == "thyma" else Path(sysconfig.get_path("scripts"), "thyma")
