"""The state of the checkout that a memory was written in. It holds no source code."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Self

from thyma.shared.json_type import Json

MAX_FILES = 50
MAX_NAMES = 20
MAX_FILES_PER_NAME = 5
# In one request.
MAX_REPORTS = 200
# A checkout that has none of these has nothing to verify.
CHECKED_FIELDS = frozenset({"files", "names", "branch"})
TEXT_FIELDS = ("title", "when", "then", "text")


@dataclass(frozen=True)
class Checkout:
    commit: str
    # The last commit of the default branch before `commit`, if that is another. It outlives a
    # rebase or a squash, and tells one repository from another.
    base: str = ""
    # Set while the branch is not known to be merged.
    branch: str = ""
    # A digest that identifies the clone. Only that one can tell that the branch was abandoned.
    clone: str = ""
    # The files that it cites, from the repository's root. A folder ends with a slash.
    files: list[str] = field(default_factory=list)
    # The code names that it cites, each with the files that define it and a few that use it.
    names: dict[str, list[str]] = field(default_factory=dict)
    # The memory's paths before they followed a rename, for checkouts that do not have it yet.
    former_paths: list[str] = field(default_factory=list)

    @classmethod
    def from_json(cls, stored: Json) -> Self:
        return cls(**{name: stored[name] for name in cls.__dataclass_fields__ if name in stored})

    def to_json(self) -> Json:
        return {name: value for name, value in vars(self).items() if value}

    @property
    def citations(self) -> list[str]:
        return [*self.files, *self.names]

    def citing_only(self, keep: Callable[[str], object]) -> Self:
        names = {name: files for name, files in self.names.items() if keep(name)}
        files = list(filter(keep, self.files))
        # `replace` is too slow for every memory of a project.
        position = self.commit, self.base, self.branch, self.clone
        return type(self)(*position, files, names, self.former_paths)

    def with_moves(self, moved: Mapping[str, str]) -> Self:
        files = dict.fromkeys(moved.get(file, file) for file in self.files)
        return replace(self, files=list(files))

    def with_citations_of(self, other: Self) -> Self:
        files = list(dict.fromkeys([*self.files, *other.files]))[:MAX_FILES]
        names = dict(islice((self.names | other.names).items(), MAX_NAMES))
        return replace(self, files=files, names=names)

    def without_branch(self) -> Self:
        return replace(self, branch="", clone="")

    def without_secrets(self, redact: Callable[[str], str]) -> Self:
        """A redacted citation could never be checked, so it is left out."""
        clean = self.citing_only(
            lambda cited: all(redact(each) == each for each in (cited, *self.names.get(cited, ())))
        )
        return replace(clean, branch=redact(self.branch))


def is_the_projects(memory: Json) -> bool:
    """A personal, an end user's or an included memory is not about this repository."""
    return not (memory.get("personal") or memory.get("origin")) and memory.get("user_id") is None


def checkout_of(memory: Json) -> Json | None:
    return memory.get("checkout") if is_the_projects(memory) else None


def branch_marks(stored: Json | None) -> list[str]:
    """What a reader is told unless its own checkout shows that the branch's work has arrived."""
    branch = (stored or {}).get("branch")
    return [f"learned on the unmerged branch `{branch}`"] if branch else []


def text_of(memory: Json) -> str:
    return "\n".join(filter(None, map(memory.get, TEXT_FIELDS)))


def is_named_in(text: str, cited: str) -> bool:
    """Whether the text has this code name, or this file's path or any end of it."""
    if cited.endswith("/"):
        return False
    ends = "|".join(re.escape(cited.split("/", depth)[-1]) for depth in range(cited.count("/") + 1))
    relative = rf"(?<![\w-])(?<![\w-]/)(?:{ends})"
    absolute = rf"(?<![\w./-])/\S{{0,300}}/{re.escape(cited)}"
    return bool(re.search(rf"(?:{relative}|{absolute})(?![\w-])", text))


def chosen_paths(paths: Iterable[str], text: str) -> list[str]:
    """The paths that somebody chose, as opposed to those attached because the text names them."""
    return [path for path in paths if "*" in path or "." not in path or not is_named_in(text, path)]


def folder_of(glob: str) -> str:
    """The folder before the first wildcard, with its slash. Without one, the path as a folder."""
    start, *wildcards = re.split(r"[*?{]", glob.removeprefix("./"), maxsplit=1)
    return start[: start.rfind("/") + 1] if wildcards else f"{start.rstrip('/')}/"
