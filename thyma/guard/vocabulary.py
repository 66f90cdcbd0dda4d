"""The project's vocabulary: Markdown files that each name a preferred term and its synonyms."""

import os
import re
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from thyma.guard.terms import can_match_at
from thyma.shared.text.decoding import decode_text
from thyma.shared.text.display import shorten
from thyma.shared.text.limits import describe_size

RELATIVE_PATH = Path(".thyma") / "vocabulary"
MAX_BYTES = 1024 * 1024
TERM_LENGTH = 200
# Up to this many files are checked before each command; a larger folder only every few seconds.
_FEW_FILES = 100
_RESCAN_SECONDS = 3
# An editor may have wrapped a line this long inside a term. A shorter line ends its last term.
_FULL_LINE = 60
_SYNONYMS = re.compile(r"(?i)(?:[-*+] +)?synonyms *::(.*)")
_SEPARATORS = (",", ";", "\u3001", "\uff0c", "\uff1b", "\u060c")
_LIST_ITEM = re.compile(r"(?:[-*+]|\d+[.)]) +")
# The dot of `git add .` is no full stop.
_BETWEEN_TERMS = re.compile(
    rf"[{''.join(_SEPARATORS)}\u3002\u2026]| (?:and|or) |(?<=[^\s./])\.+(?=[\"\u201d]?(?: |$))"
)
_DECORATION = re.compile(r"\*\*(?=\w)|(?<=\w)\*\*| \([^()]*\)")
_QUOTES = " `\"'[]\u201c\u201d\u300c\u300d"


class Concept(NamedTuple):
    preferred: str
    synonyms: tuple[str, ...]
    # The file's first line of prose.
    note: str
    file: str


@dataclass(frozen=True)
class Problem:
    file: str
    message: str


def _normalise(term: str) -> str:
    return " ".join(word if word[0] == "-" else word.casefold() for word in term.split())


def _lines(text: str) -> Iterator[str]:
    """The lines, with each list of synonyms on one, however it was wrapped."""
    listed: list[str] = []
    for raw in [*text.split("\n"), ""]:
        line = " ".join(raw.split())
        if listed and line and "::" not in line and not line.startswith(("#", "```", "<!--")):
            if item := _LIST_ITEM.match(line):
                listed += [",", line[item.end() :]]
                continue
            # Any other line is prose, unless the list is visibly unfinished or goes on.
            is_open = listed[-1].endswith((*_SEPARATORS, "::"))
            is_one_word = re.fullmatch(r"\w[\w.-]*\w", line)
            if is_open or is_one_word or raw[0].isspace() or line.startswith(_SEPARATORS):
                listed += [line] if len(listed[-1]) >= _FULL_LINE else [",", line]
                continue
        if listed:
            yield " ".join(listed)
        listed = [line] if _SYNONYMS.fullmatch(line) else []
        if not listed:
            yield line


def _terms(listed: str) -> Iterator[str]:
    for part in _BETWEEN_TERMS.split(_DECORATION.sub("", listed)):
        yield part.strip(_QUOTES)


def read_concept(path: Path, name: str) -> Concept:
    """Raises ValueError with a message that says how to fix the file."""
    # A cloned repository could link to any file of this machine.
    if path.is_symlink() or not path.is_file():
        raise ValueError("it is a link or a device; make it a plain file")
    with path.open("rb") as file:
        raw = file.read(MAX_BYTES + 1)
    if len(raw) > MAX_BYTES:
        raise ValueError(f"it is over the limit of {describe_size(MAX_BYTES)}; split it")
    text = re.sub(r"(?s)\A---\n.*?\n---\n", "", decode_text(raw))
    synonyms: dict[str, None] = {}
    note, is_fenced = "", False
    for line in _lines(text):
        is_fenced ^= line.startswith("```")
        if is_fenced or line.startswith(("```", "#", "<!--")):
            continue
        if found := _SYNONYMS.fullmatch(line):
            synonyms |= dict.fromkeys(map(_normalise, _terms(found[1])))
        elif "::" not in line:
            note = note or shorten(line[:1000], 160)
    kept = tuple(term for term in synonyms if term not in ("", _normalise(path.stem)))
    if not kept:
        raise ValueError("it names no synonym; add a line such as `synonyms:: npm, yarn`")
    if any(len(term) > TERM_LENGTH or not term.isprintable() for term in kept):
        raise ValueError(f"a synonym is not text of at most {TERM_LENGTH} characters")
    return Concept(path.stem, kept, note, name)


class Vocabulary:
    """One automaton for all terms, each between blanks, so that only whole words match."""

    def __init__(self, entries: list[Concept | Problem]) -> None:
        self.concepts = [entry for entry in entries if isinstance(entry, Concept)]
        self.problems = [entry for entry in entries if isinstance(entry, Problem)]
        owners: dict[str, Concept | None] = {}
        for concept in self.concepts:
            for term in concept.synonyms:
                if (owner := owners.setdefault(term, concept)) and owner is not concept:
                    message = f"`{term}` is a synonym in {owner.file} already; keep one of the two"
                    self.problems.append(Problem(concept.file, message))
        # A preferred term hides the synonyms inside it, as `uv pip` hides `pip`.
        for concept in self.concepts:
            owners.setdefault(_normalise(concept.preferred), None)
        self._terms = list(owners.items())
        if owners:
            from ahocorasick_rs import AhoCorasick, Implementation

            self._automaton = AhoCorasick(
                [f" {term} " for term in owners],
                store_patterns=False,
                implementation=Implementation.ContiguousNFA,
            )

    def matches(self, words: list[str]) -> Iterator[tuple[str, Concept]]:
        """Yield the synonyms among the words, leftmost and longest first, without overlaps."""
        if not self._terms:
            return
        text = f" {' '.join(words)} ".encode(errors="replace").decode()
        found = self._automaton.find_matches_as_indexes(text, overlapping=True)
        reached = 0
        for index, start, end in sorted(found, key=lambda match: (match[1], -match[2])):
            term, concept = self._terms[index]
            if start >= reached and can_match_at(term.split(), words, text.count(" ", 0, start)):
                reached = end - 1
                if concept:
                    yield term, concept


class VocabularyFolder:
    """Rebuilds the automaton when a file changes, and reads only the files that did."""

    def __init__(self, root: Path) -> None:
        self._folder = root / RELATIVE_PATH
        self._files: dict[str, tuple[tuple[int, ...], Concept | Problem]] = {}
        self._vocabulary = Vocabulary([])
        self._scanned: tuple[float, tuple[int, ...]] = (0.0, ())
        self._lock = threading.Lock()

    def current(self) -> Vocabulary:
        scanned_at, stamp = self._scanned
        is_recent = time.monotonic() - scanned_at < _RESCAN_SECONDS
        if len(self._files) <= _FEW_FILES or not is_recent or stamp != _stamp(str(self._folder)):
            self.rescan()
        return self._vocabulary

    def rescan(self) -> None:
        with self._lock:
            folder_stamp = _stamp(str(self._folder))
            stamps = dict(_stamps(str(self._folder), ""))
            if stamps != {name: stamp for name, (stamp, _) in self._files.items()}:
                self._files = {name: self._entry(name, stamps[name]) for name in sorted(stamps)}
                self._vocabulary = Vocabulary([entry for _, entry in self._files.values()])
            self._scanned = (time.monotonic(), folder_stamp)

    def _entry(
        self, name: str, stamp: tuple[int, ...]
    ) -> tuple[tuple[int, ...], Concept | Problem]:
        if (known := self._files.get(name)) and known[0] == stamp:
            return known
        try:
            return stamp, read_concept(self._folder / name, name)
        except ValueError as error:
            return stamp, Problem(name, str(error))
        except OSError as error:
            return stamp, Problem(name, f"it cannot be read: {error.strerror}")


def _stamp(path: str) -> tuple[int, ...]:
    try:
        found = os.lstat(path)
    except OSError:
        return ()
    return found.st_ino, found.st_ctime_ns, found.st_size


def _stamps(folder: str, prefix: str) -> Iterator[tuple[str, tuple[int, ...]]]:
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            name = entry.name.lower()
            if name.startswith(".") or name == "readme.md":
                continue
            if entry.is_dir(follow_symlinks=False):
                yield from _stamps(entry.path, f"{prefix}{entry.name}/")
            elif name.endswith(".md"):
                yield prefix + entry.name, _stamp(entry.path)
