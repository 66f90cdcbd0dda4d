"""Reading instruction files and decision records into the entries that `thyma seed` stores."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from thyma.files.document import Document, parse
from thyma.files.privacy import is_personal
from thyma.files.textfile import read_file
from thyma.repository.git import try_git
from thyma.repository.seeding.decisions import decisions_in_force, is_decision_record
from thyma.repository.seeding.instruction_files import (
    folder_of,
    is_foreign,
    scope_of,
    with_imports,
)
from thyma.repository.seeding.splitting import Passage, front_matter_of, passages
from thyma.shared.errors import ThymaError
from thyma.shared.json_type import Json
from thyma.shared.text.display import listed, one_line, shorten
from thyma.shared.text.limits import MAX_PATHS, NOTE_BYTES, PATH_LENGTH
from thyma.shared.text.redaction import redact
from thyma.shared.transfer.front_matter import value_of

_HEADINGS_LENGTH, _SCOPE_LENGTH = 180, 100
_CONFLICT = re.compile(r"^<{7} .*^>{7} ", re.MULTILINE | re.DOTALL)
_NAMES_A_FILE = re.compile(r"\W*(?:AGENTS|CLAUDE|GEMINI)(?:\.\w+)*\.md\W*", re.IGNORECASE)
_HEADING_MARKUP = re.compile(r"\*\*|(?<=\])\([^)]*+\)|\{#[^}]*+\}")
# Written for people. A tool may import one, but it holds no instructions.
_NOT_INSTRUCTIONS = ("readme.md", "changelog.md")


@dataclass
class Entry:
    passage: Passage
    files: list[str]
    # The globs of the files that it applies to. Empty if it applies to all.
    scope: list[str]

    @property
    def title(self) -> str:
        headings = redact(_HEADING_MARKUP.sub("", " > ".join(self.passage.headings))).text
        title = shorten(headings or self.files[0], _HEADINGS_LENGTH)
        # Served for a task, a folder's rule would otherwise read as a rule for all code.
        places = [glob.removesuffix("**") for glob in self.scope]
        if all(place in title for place in places):
            return title
        return f"{title} (in {shorten(listed(places, 3), _SCOPE_LENGTH)})"

    def as_json(self) -> Json:
        return {
            "key": self.passage.key,
            "title": self.title,
            "text": self.passage.redacted,
            "files": self.files[:MAX_PATHS],
            "scope": self.scope[:MAX_PATHS],
        }


@dataclass
class Reading:
    entries: list[Entry] = field(default_factory=list)
    # Why each of these files was not read. What was seeded from them stays.
    unread: dict[str, str] = field(default_factory=dict)
    # The IDs that `tidy` left in the files.
    pointers: list[str] = field(default_factory=list)
    _by_key: dict[str, list[Entry]] = field(default_factory=lambda: defaultdict(list))

    @property
    def files(self) -> list[str]:
        return sorted({name for entry in self.entries for name in entry.files})

    def document(self, name: str, path: Path) -> Document | None:
        try:
            file = read_file(path)
        except ThymaError as error:
            self.unread[name] = error.message.replace(str(path), name)
            return None
        document = parse(file.with_text(file.text.encode(errors="replace").decode()))
        if _CONFLICT.search("\n".join(document.prose)):
            self.unread[name] = f"{name} has an unresolved merge conflict."
            return None
        return document

    def add_instructions(self, name: str, document: Document, scope: list[str]) -> None:
        self.pointers += [pointer.id for pointer in document.pointers()]
        described = value_of(front_matter_of(document), "description")
        for passage in passages(document):
            headings = tuple(h for h in passage.headings if not _NAMES_A_FILE.fullmatch(h))
            headings = headings or ((described,) if described else ())
            self.add(Entry(Passage(headings, passage.text, passage.end), [name], scope))

    def add(self, entry: Entry) -> None:
        """Tools' files often repeat each other. Such a text becomes one entry, with each file."""
        if len(entry.passage.text.encode()) > NOTE_BYTES:
            name = entry.files[0]
            self.unread[name] = f"{name} has a block that is too large for a note."
            return
        alike = self._by_key[entry.passage.key]
        for known in alike:
            is_copy = known.scope == entry.scope and entry.files[0] not in known.files
            if is_copy or known.passage.headings == entry.passage.headings:
                known.files = list(dict.fromkeys(known.files + entry.files))
                applies_everywhere = not (known.scope and entry.scope)
                both = dict.fromkeys(known.scope + entry.scope)
                known.scope = [] if applies_everywhere else list(both)
                return
        alike.append(entry)
        self.entries.append(entry)


def read_repository(root: Path) -> Reading:
    """The entries of the tracked files, as they are in the working tree."""
    reading, tracked = Reading(), _tracked(root)
    own = [name for name in tracked if not is_foreign(name)]
    folders = {name: folder for name in own if (folder := folder_of(name)) is not None}

    def document(name: str) -> Document | None:
        path = root / name
        if tracked[name] and not path.exists():
            reading.unread[name] = f"{name} is outside this sparse checkout."
        elif not path.resolve().is_relative_to(root):
            reading.unread[name] = f"{name} is a link that leads out of the repository."
        elif path.is_symlink() and path.exists() and is_personal(path):
            reading.unread[name] = f"{name} is a link to a personal file."
        elif path.exists():
            return reading.document(name, path)
        return None

    for name in sorted(folders, key=lambda name: ((root / name).is_symlink(), name.count("/"))):
        if (instructions := document(name)) is None:
            continue
        scope = storable(scope_of(folders[name], front_matter_of(instructions)))
        reading.add_instructions(name, instructions, scope)
        for path in with_imports(root / name)[1:]:
            imported = path.relative_to(root).as_posix() if path.is_relative_to(root) else ""
            is_wanted = imported not in folders and path.name.lower() not in _NOT_INSTRUCTIONS
            if is_wanted and imported in tracked and (found := document(imported)):
                reading.add_instructions(imported, found, scope)
    names = (name for name in own if is_decision_record(name) and name not in folders)
    records = {name: found for name in names if (found := document(name))}
    for name, passage in decisions_in_force(records).items():
        reading.add(Entry(passage, [name], []))
    return reading


def _tracked(root: Path) -> dict[str, bool]:
    """Each tracked file that may be read, and whether a sparse checkout leaves it out."""
    listing = try_git(root, "ls-files", "-tz", "--", "*.md", "*.MD", "*.mdc", "*.cursorrules")
    # A failure must not look like a repository whose files were all removed.
    if listing is None:
        raise ThymaError(
            f"Git could not list the files of {root}. `thyma seed` reads a git repository; "
            "for a file outside one, use `thyma import`.",
            code="no_repository",
        )
    rows = (row for row in listing.split("\0") if row)
    return {row[2:]: row[0] == "S" for row in rows if storable([row[2:]])}


def storable(paths: list[str]) -> list[str]:
    inside = (path for path in paths if ".." not in PurePosixPath(path).parts)
    return [path for path in inside if len(path) <= PATH_LENGTH and one_line(path) == path]
