"""How costly it would be to lose a path, judged by its name alone, without reading the disk."""

import posixpath
import re
import tomllib
from dataclasses import dataclass
from enum import IntEnum
from fnmatch import translate
from functools import cache
from pathlib import Path

_MAX_PATH_LENGTH = 4096
_TEMPORARY = re.compile(r"(?:/private)?(?:/tmp|/var/tmp|/dev/shm|/var/folders)/(?!\*$).+")
_TEMPORARY_VARIABLE = re.compile(r"(?i)\$\w*(?:tmp|(?<!at)temp(?!l)|scratch)\w*(?:/[^*].*)?")
_TRAILING_WILDCARDS = re.compile(r"(?:/(?:\*|\.\*|\*\.\*|\*\*))+$")


class PathRisk(IntEnum):
    """How much would be lost if a path were deleted, in rising order."""

    DISPOSABLE = 0
    # Named by a variable that the command line does not set.
    UNKNOWN = 1
    # Inside the working folder.
    WORK = 2
    # Elsewhere: the user's home, other projects, the system.
    OUTSIDE = 3


@cache
def _names(kind: str) -> re.Pattern[str]:
    lists = tomllib.loads(Path(__file__).with_name("paths.toml").read_text(encoding="utf-8"))
    return re.compile("|".join(translate(name) for name in lists[kind].split()))


def is_named(kind: str, text: str) -> bool:
    """Whether the text matches a pattern in the list `kind` of paths.toml."""
    return bool(_names(kind).match(text))


def resolve(folder: str, path: str) -> str:
    path = path[:_MAX_PATH_LENGTH]
    if path.startswith(("~", "$", "`")):
        # Keep the head, or `~/..` would turn into `.`.
        head, slash, rest = path.partition("/")
        rest = posixpath.normpath(rest) if rest else ""
        return head + slash + rest if rest != "." else head
    if path.startswith("/"):
        return posixpath.normpath("/" + path.lstrip("/"))
    if folder.startswith(("~", "$", "`")):
        return resolve(".", f"{folder}/{path}")
    return posixpath.normpath(posixpath.join(folder, path))[:_MAX_PATH_LENGTH]


def alternatives(word: str) -> list[str]:
    """`a/{b,c}` names two paths."""
    if found := re.fullmatch(r"([^{]*)(?<!\$)\{([^{}]*,[^{}]*)\}(.*)", word[:_MAX_PATH_LENGTH]):
        return [found[1] + choice + found[3] for choice in found[2].split(",")]
    return [word]


@dataclass(frozen=True)
class Workspace:
    """The project's root and the user's home. A project under /tmp is not disposable."""

    root: str = ""
    home: str = ""

    def shorten(self, path: str) -> str:
        for prefix, short in ((self.root, "."), (self.home, "~")):
            if prefix not in ("", "/") and f"{path}/".startswith(f"{prefix}/"):
                return resolve(".", short + path.removeprefix(prefix))
        return path

    def shorten_all(self, text: str) -> str:
        """Make the paths in a command's output relative, so that they match on other machines."""
        for prefix, short in ((self.root, ""), (self.home, "~/")):
            if prefix not in ("", "/"):
                text = text.replace(f"{prefix}/", short)
        return text

    def risk(self, folder: str, word: str) -> PathRisk:
        path = self.shorten(resolve(folder, word))
        holds_project = f"{self.root}/".startswith(_TRAILING_WILDCARDS.sub("", path) + "/")
        is_temporary = _TEMPORARY.fullmatch(path) and not holds_project
        if is_temporary or _TEMPORARY_VARIABLE.fullmatch(path):
            return PathRisk.DISPOSABLE
        parts = [part for part in _TRAILING_WILDCARDS.sub("", path).split("/") if part]
        if any(is_named("caches", part) for part in parts) or is_named("cache_paths", path):
            return PathRisk.DISPOSABLE
        is_outside = path.startswith(("/", "~", ".."))
        if parts and not is_outside and ".git" not in parts:
            # `src/build` may well be source, and `build/anything` is not.
            is_output = any(is_named("outputs", part) for part in parts)
            if (is_output and parts[:-1] != ["src"]) or is_named("litter", parts[-1]):
                return PathRisk.DISPOSABLE
        if path.startswith(("$", "`")):
            # With the variable empty, `$DIR/` and `$DIR/*` name the root.
            is_rooted = path.endswith(("/", "/*")) and not path.startswith(("$(", "`"))
            is_vital = re.fullmatch(r"\$\w*(?:ROOT|HOME|DATA|PROJECT|REPO|BACKUP)\w*", path)
            return PathRisk.OUTSIDE if is_rooted or is_vital else PathRisk.UNKNOWN
        return PathRisk.OUTSIDE if is_outside else PathRisk.WORK

    def is_precious(self, folder: str, word: str) -> bool:
        """Whether it is a single file that is hard to replace: a key, a database, a system file."""
        path = self.shorten(resolve(folder, word))
        name = path.rpartition("/")[2]
        if self.risk(folder, word) is PathRisk.DISPOSABLE or is_named("litter", name):
            return False
        return is_named("precious_paths", path) or is_named("precious", name)
