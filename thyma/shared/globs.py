"""Matching a memory's `paths` against files. Both are relative to the repository's root.

The rules are those of .gitignore, with `{a,b}` added. One differs: a name without a wildcard, such
as `README.md`, is the one at the root.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Generic, NamedTuple, TypeVar

from thyma.shared.text.prompt_block import is_rule

Value = TypeVar("Value")

MAX_ALTERNATIVES = 256
# The limits of one look-up, and how many of its memories are shown unasked.
MAX_FILES = 100
MAX_FILE_LENGTH = 1000
SHOWN_AT_FILES = 3
_ANY_FOLDERS = "**"
_CHOICE = re.compile(r"\{([^{}]*,[^{}]*)\}")
_WILDCARD = re.compile(r"[*?]|\[[^/]+\]")
_OUTSIDE_REPOSITORY = re.compile(r"^(/|~/|[A-Za-z]:[/\\])|(^|/)\.\.(/|$)")


class Specificity(NamedTuple):
    """Compared in this order. The greater one is the more specific."""

    is_the_file: bool
    named_segments: int
    named_characters: int


def alternatives(glob: str) -> list[str]:
    """The glob without braces. It stops at one more than MAX_ALTERNATIVES."""
    done: list[str] = []
    pending = [glob]
    while pending and len(done) <= MAX_ALTERNATIVES:
        each = pending.pop()
        if choice := _CHOICE.search(each):
            before, after = each[: choice.start()], each[choice.end() :]
            pending += (before + part.strip() + after for part in reversed(choice[1].split(",")))
        else:
            done.append(each)
    return done


def is_outside_repository(path: str) -> bool:
    return bool(_OUTSIDE_REPOSITORY.search(path))


def glob_problem(glob: str) -> str:
    """Why the glob could not match what its author meant, as the end of a sentence, or ""."""
    expanded = alternatives(glob)
    if len(expanded) > MAX_ALTERNATIVES:
        return f"has more than {MAX_ALTERNATIVES} alternatives. Use a wildcard."
    if any(map(is_outside_repository, expanded)):
        return "must be relative to the repository's root, as in 'src/billing/**'."
    if "\\" in glob:
        return "has a backslash. Separate folders with '/'."
    if glob.startswith("!"):
        return "is a negation. Name the files that the memory is about."
    if glob.count("{") != glob.count("}"):
        return "has a brace without a partner. Write a choice as in '*.{ts,tsx}'."
    if any("," in each and "*" in each for each in expanded):
        return "looks like a list. Give each path separately."
    return ""


def normalise_glob(glob: str) -> str:
    """Drop a leading `./`, except where it keeps a wildcard to the root."""
    bare = glob.removeprefix("./")
    return bare if bare and _patterns(bare) == _patterns(glob) else glob


class _Pattern(NamedTuple):
    segments: list[str]
    # The text between its wildcards, which every matching path contains.
    literals: list[str]
    is_folder: bool

    @classmethod
    def of(cls, glob: str) -> "_Pattern":
        segments = [segment for segment in glob.split("/") if segment not in ("", ".")]
        literals = [each.strip("/") for each in _WILDCARD.split("/".join(segments))]
        if segments[-1:] in ([], [_ANY_FOLDERS]):
            segments[-1:] = ["*"]
        if "/" not in glob.rstrip("/") and len(literals) > 1:
            segments.insert(0, _ANY_FOLDERS)
        return cls(segments, literals, glob.endswith("/"))

    def match(self, path: str) -> Specificity | None:
        """A pattern that matches a folder matches everything in it."""
        if not all(literal in path for literal in self.literals):
            return None
        names = path.split("/")
        # How many of the path's names the segments so far may have used up.
        used = {0}
        for segment in self.segments:
            if segment == _ANY_FOLDERS:
                used = set(range(min(used), len(names)))
            else:
                used = {at + 1 for at in used if at < len(names) and _fits(names[at], segment)}
            if not used:
                return None
        if self.is_folder and min(used) == len(names):
            return None
        return Specificity(
            is_the_file=len(names) in used and self.segments[-1] == names[-1],
            named_segments=sum(segment in names for segment in self.segments),
            named_characters=sum(map(len, self.literals)),
        )


def _fits(name: str, segment: str) -> bool:
    # Web frameworks name files such as `[id].tsx`, so brackets also stand for themselves.
    if name == segment or not _WILDCARD.search(segment):
        return name == segment
    patterns = {segment.replace("[^", "[!"), segment.replace("[", "[[]")}
    return any(fnmatchcase(name, pattern) for pattern in patterns)


@lru_cache(maxsize=20_000)
def _patterns(glob: str) -> list[_Pattern]:
    return [_Pattern.of(each) for each in alternatives(glob)]


def matches(glob: str, path: str) -> bool:
    return any(pattern.match(path) for pattern in _patterns(glob))


class GlobIndex(Generic[Value]):
    """Finds the values whose globs match a file, and tries only the globs that could."""

    def __init__(self, entries: Iterable[tuple[Value, Sequence[str]]]) -> None:
        values_by_glob: dict[str, list[Value]] = defaultdict(list)
        for value, globs in entries:
            for glob in globs:
                values_by_glob[glob].append(value)
        self._by_literal: dict[str, list[tuple[_Pattern, list[Value]]]] = defaultdict(list)
        for glob, values in values_by_glob.items():
            for pattern in _patterns(glob):
                # Under its least used literal, so that `src/**/x` is not tried for all of `src`.
                literal = min(filter(None, pattern.literals), key=self._uses, default="")
                self._by_literal[literal].append((pattern, values))

    def _uses(self, literal: str) -> tuple[int, int]:
        return len(self._by_literal.get(literal, ())), -len(literal)

    def matching(self, *paths: str) -> dict[Value, Specificity]:
        """Each value that matches any of the files, with the specificity of its best glob."""
        found = [
            (specificity, values)
            for path in paths
            for literal in filter(path.__contains__, self._by_literal)
            for pattern, values in self._by_literal[literal]
            if (specificity := pattern.match(path))
        ]
        found.sort(key=lambda each: each[0])
        return {value: specificity for specificity, values in found for value in values}


def precedence(memory_type: str, is_seeded: bool, updated_at: datetime) -> tuple[bool, bool, float]:
    """Among equally specific memories, the greater comes first: rules, then the newest.

    What `thyma seed` stored comes last and in its file's order, which puts the main rules first.
    """
    moment = updated_at.timestamp()
    return not is_seeded, is_rule(memory_type), -moment if is_seeded else moment


def files_first(at_files: Sequence[Value], for_task: Sequence[Value]) -> list[Value]:
    """The files' best memories lead, but their many others do not crowd out the task's."""
    return [*at_files[:SHOWN_AT_FILES], *for_task, *at_files[SHOWN_AT_FILES:]]
