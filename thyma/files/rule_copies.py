"""`.thyma/rules/ID.md`: a committed copy of each moved rule, for readers without Thyma."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from thyma.client.project_file import repository_root
from thyma.files.discovery import is_memory_file
from thyma.files.document import as_note, parse
from thyma.files.pointers import ANY_ID, BLANK_ID, RULES_FOLDER
from thyma.files.privacy import is_ignored
from thyma.files.restoring import Original, Target, in_place_of
from thyma.files.textfile import NEWLINE, read_file
from thyma.repository.git import git
from thyma.shared.errors import ThymaError
from thyma.shared.json_type import Json
from thyma.shared.text import ids

_HEADER = re.compile(r"\A<!-- Written by thyma tidy \((\w+)\)\. ?(.*) -->\n\n?")


@dataclass(frozen=True)
class RuleCopy:
    path: Path
    trigger: str
    text: str
    # It was edited by hand, so it may hold text that exists nowhere else.
    is_edited: bool

    def as_target(self) -> Target:
        return Target(as_note(self.text), [Original("", 0, self.text)], trigger=self.trigger)

    def as_json(self) -> Json:
        path = self.path
        return {"id": path.stem, "when": self.trigger, "text": self.text, "copy": str(path)}

    def matches(self, target: Target) -> bool:
        return _checksum(self.text) == _checksum(_text_of(target))


@dataclass(frozen=True)
class RuleCopies:
    """One repository's rule copies. Symlinks are never followed: they could lead to any file."""

    root: Path

    @classmethod
    def around(cls, folder: Path) -> "RuleCopies":
        return cls(repository_root(folder) or folder)

    @property
    def folder(self) -> Path:
        return self.root / RULES_FOLDER

    def ids(self) -> list[str]:
        return sorted(path.stem for path in self.folder.glob("*.md") if self._path(path.stem))

    def read(self, memory_id: str) -> RuleCopy | None:
        path = self._path(ids.normalise_id(ids.MEMORY, memory_id))
        if path is None or path.is_symlink() or not path.is_file():
            return None
        whole = NEWLINE.sub("\n", read_file(path).text)
        header = _HEADER.match(whole)
        text = whole[header.end() if header else 0 :].removesuffix("\n")
        if header is None:
            return RuleCopy(path, "", text, is_edited=True)
        return RuleCopy(path, header[2], text, is_edited=header[1] != _checksum(text))

    def require_committable(self) -> None:
        if self._is_linked():
            cause = f"{self.folder} is reached through a link. Make it a real folder"
        elif is_ignored(self.folder / f"{BLANK_ID}.md"):
            cause = (
                f"Git ignores {self.folder}. Add the lines `!/.thyma/`, `!/{RULES_FOLDER}/` "
                f"and `!/{RULES_FOLDER}/*` to the end of .gitignore"
            )
        else:
            return
        raise ThymaError(
            f"{cause}: readers without Thyma need its copies of the rules that move.",
            code="rules_not_committable",
        )

    def outdated(self, targets: Mapping[str, Target]) -> list[str]:
        """The IDs whose copy is missing, differs from the memory, or is of a private one."""
        return [each for each, target in targets.items() if not self._is_current(each, target)]

    def update(self, targets: Mapping[str, Target]) -> tuple[list[str], list[str]]:
        """Returns the IDs whose copies changed, and warnings."""
        changed, warnings = [], []
        for memory_id, target in targets.items():
            copy, is_current = self.read(memory_id), self._is_current(memory_id, target)
            if copy and copy.is_edited and not is_current:
                warnings.append(
                    f"{copy.path} was edited by hand, and was left alone. Put the change into "
                    f"the memory with `thyma edit {memory_id}`, or delete the copy."
                )
            elif not is_current:
                if target.is_private:
                    self.remove([memory_id])
                else:
                    self._write(memory_id, target)
                changed.append(memory_id)
            elif copy and copy.is_edited:  # The memory now matches the edit: renew the checksum.
                self._write(memory_id, target)
        return changed, warnings

    def remove(self, memory_ids: Iterable[str]) -> list[Path]:
        paths = [path for each in memory_ids if (path := self._path(each)) and path.exists()]
        for path in paths:
            path.unlink()
        if paths:
            with suppress(OSError):  # The folder is not empty.
                self.folder.rmdir()
                self.folder.parent.rmdir()
        return paths

    def remove_restored(self, targets: Mapping[str, Target]) -> list[str]:
        """Remove the copies whose text is back in every file. Returns warnings."""
        copies = {each: copy for each in targets if (copy := self.read(each))}
        unused = copies.keys() - self._pointed_at() if copies else set()
        kept = {i for i in unused if copies[i].is_edited and not copies[i].matches(targets[i])}
        self.remove(unused - kept)
        return [f"{copies[each].path} was edited by hand, so it stays." for each in sorted(kept)]

    def _is_current(self, memory_id: str, target: Target) -> bool:
        copy = self.read(memory_id)
        if copy is None:
            # Do not copy a memory that never came from a file: the repository may be public.
            return target.is_private or not target.originals
        return copy.matches(target) and not target.is_private

    def _write(self, memory_id: str, target: Target) -> None:
        text, trigger = _text_of(target), " ".join(target.trigger.split())
        path = self.folder / f"{memory_id}.md"
        self.folder.mkdir(parents=True, exist_ok=True)
        # Write and rename, so that no symlink is followed and no partial copy is left.
        staged = path.with_suffix(".staged")
        staged.unlink(missing_ok=True)
        header = f"<!-- Written by thyma tidy ({_checksum(text)}). {trigger} -->"
        staged.write_text(f"{header}\n\n{text}\n", encoding="utf-8")
        staged.replace(path)

    def _pointed_at(self) -> set[str]:
        # `git grep` cannot read UTF-16, so memory files are read whatever it finds.
        names = git(self.root, "ls-files", "-zco", "--exclude-standard").split("\0")
        paths = {path for name in names if is_memory_file(path := self.root / name)}
        names = git(self.root, "grep", "-lzIF", "--untracked", ids.MEMORY).split("\0")
        paths |= {self.root / name for name in names if name}
        found = set()
        for path in paths:
            with suppress(ThymaError):
                found |= {p.id for p in parse(read_file(path)).pointers() if p.is_whole_line}
        return found

    def _path(self, memory_id: str) -> Path | None:
        is_safe = ANY_ID.fullmatch(memory_id) and not self._is_linked()
        return self.folder / f"{memory_id}.md" if is_safe else None

    def _is_linked(self) -> bool:
        return self.folder.is_symlink() or self.folder.parent.is_symlink()


def _text_of(target: Target) -> str:
    """What `untidy` would put back. A topic file is in the repository already."""
    return NEWLINE.sub("\n", in_place_of("- ", target))


def _checksum(text: str) -> str:
    """A checksum that ignores white space, which formatters change."""
    return hashlib.sha256("".join(text.split()).encode("utf-8", "replace")).hexdigest()[:8]
