"""Reading values from a Markdown file's front matter. Rule files often hold invalid YAML."""

import re

from thyma.shared.text.limits import MAX_PATHS

_FRONT_MATTER = re.compile(r"\s*+---[ \t]*+\n(.*?)^---", re.DOTALL | re.MULTILINE)
# As Cursor, Claude Code and Copilot name them.
_GLOB_KEYS = ("globs", "paths", "applyTo")
# Up to a comma that is not between braces.
_LIST_ITEM = re.compile(r"""(?:\{[^{}\n]*+\}|[^,\n])++""")
_COMMENT = re.compile(r"(?:^|[ \t])#.*", re.MULTILINE)
_EVERY_FILE = re.compile(r"[*/]+(?:\.\*)?")


def front_matter_in(text: str) -> str:
    found = _FRONT_MATTER.match(re.sub(r"\r\n?", "\n", text))
    return found[1] if found else ""


def value_of(front_matter: str, key: str) -> str:
    """A top-level key's value, with the lines under it, and without comments or quotes."""
    pattern = rf"^{key}[ \t]*+[:=](.*+(?:\n(?:[ \t\]]|- ).*+)*+)"
    found = re.search(pattern, front_matter, re.MULTILINE | re.IGNORECASE)
    value = _COMMENT.sub("", found[1]) if found else ""
    return value.strip().lstrip("|>").strip().strip("\"'")


def declared_globs(front_matter: str) -> list[str]:
    """The files that a rule file applies to. None are returned if it applies to all."""
    value = next(filter(None, (value_of(front_matter, key) for key in _GLOB_KEYS)), "")
    if value.startswith("[") and value.endswith("]"):
        value = value[1:-1]
    items = (item.strip().removeprefix("- ").strip(" \t\"'") for item in _LIST_ITEM.findall(value))
    globs = [item.removeprefix("./").lstrip("/") for item in items if item not in ("", "null")]
    if any(map(_EVERY_FILE.fullmatch, globs)):
        return []
    # A memory's paths can neither exclude files nor leave the repository.
    return [glob for glob in globs if glob and not glob.startswith(("!", "../", "~"))][:MAX_PATHS]
