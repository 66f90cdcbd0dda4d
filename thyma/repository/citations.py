"""Finding the files and code names that a text cites."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

_URL = re.compile(r"\w://\S+")
# Brackets and parentheses can be part of a folder's name, as in `app/(shop)/[id]/page.tsx`.
_PATH = re.compile(r"(?:[\w.@+$~/*-]|(?<=/)[\[(][\w.\[\]-]{1,60}[\])](?=[/.]))+")
_QUOTED = re.compile(r"`([^`\n]{1,300})`")
# A file without an ending, such as Makefile or CODEOWNERS. In lower case it would be plain English.
_BARE_FILE = re.compile(r"[A-Z][a-z]+file|justfile|[A-Z]{5,}")
_WORD = re.compile(r"(?<![\w/-])[A-Za-z_]\w{3,79}(?![\w/-])", re.ASCII)
# snake_case, UPPER_CASE, camelCase or PascalCase: at least two words, so not plain English.
_COMPOUND = re.compile(r"[A-Za-z0-9]_[A-Za-z0-9]|[a-z0-9][A-Z][a-z]")


def file_mentions(text: str) -> list[str]:
    """The words that may be paths. Whether they are depends on the checkout."""
    words = _PATH.findall(_URL.sub(" ", text))
    words += (quoted for quoted in _QUOTED.findall(text) if " " in quoted)
    bare = dict.fromkeys(word.lstrip("@*").rstrip("*.").removeprefix("./") for word in words)
    return [word for word in bare if "." in word or "/" in word or _BARE_FILE.fullmatch(word)]


def name_mentions(text: str, files: Iterable[str]) -> list[str]:
    """The words that may be code names, leaving out the names of the cited `files`."""
    stems = {Path(file).stem for file in files}
    words = dict.fromkeys(_WORD.findall(_URL.sub(" ", text)))
    return [word for word in words if _COMPOUND.search(word) and word not in stems]


class FileIndex:
    """Resolves a mention to the one file that it can mean."""

    def __init__(self, root: Path, files: Iterable[str]) -> None:
        self._prefixes = (f"{root}/", f"{root.resolve()}/")
        self._by_name: dict[str, list[str]] = defaultdict(list)
        for file in files:
            self._by_name[file.rpartition("/")[2]].append(file)

    def resolve(self, mention: str) -> str | None:
        for prefix in self._prefixes:
            mention = mention.removeprefix(prefix)
        candidates = self._by_name.get(mention.rpartition("/")[2], [])
        if mention in candidates:
            return mention
        matches = {file for file in candidates if file.endswith(f"/{mention}")}
        return matches.pop() if len(matches) == 1 else None
