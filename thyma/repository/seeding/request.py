"""Building the request of `thyma seed`, with what this checkout may and may not change."""

import os
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from thyma.client.project_file import main_checkout
from thyma.repository.git import git, try_git
from thyma.repository.recording import current_checkout, with_checkout
from thyma.repository.seeding.entries import Entry, Reading
from thyma.shared.errors import ThymaError
from thyma.shared.json_type import Json
from thyma.shared.text.decoding import decode_text
from thyma.shared.text.redaction import redact


@dataclass(frozen=True)
class Position:
    """Where a checkout stands. The commits are empty before its first one."""

    root: Path
    head: str = ""
    # The newest commit that it shares with the default branch, as teammates have that.
    base: str = ""
    # Empty on the default branch.
    branch: str = ""

    @classmethod
    def of(cls, root: Path) -> "Position":
        found = current_checkout(root) or {}
        head = found.get("commit", "")
        return cls(root, head, str(found.get("base", head)), found.get("branch", ""))

    def identify(self, seeded: list[Json]) -> Json:
        """The repository among those seeded before, or a new one. Clones differ in their names."""
        name, first = self._name(), self._first_commit()

        def is_namesake(other: Json) -> bool:
            return other["name"] == name and not (first and other["first_commit"])

        def shares_history(other: Json) -> bool:
            return (first and other["first_commit"] == first) or self._contains(other["commit"])

        candidates = [*filter(shares_history, seeded), *filter(is_namesake, seeded)]
        candidates.sort(key=lambda other: other["name"] != name)
        new = {"name": name, "first_commit": first, "commit": "", "committed_at": 0}
        return candidates[0] if candidates else new

    def is_behind(self, last_run: Json) -> bool:
        """Whether the last run saw commits that this checkout lacks."""
        commit = last_run["commit"]
        if not commit or self._contains(commit):
            return False
        if try_git(self.root, "cat-file", "-e", f"{commit}^{{commit}}") is None:
            return self._time_of(self.base) <= int(last_run["committed_at"])
        if try_git(self.root, "merge-base", "--is-ancestor", self.base, commit) is not None:
            # Either it was not pulled, or it is a commit of one's own that was since amended.
            return self.base == self.head or bool(self.branch) or self._is_on_a_branch(commit)
        return self._time_of(self.head) < int(last_run["committed_at"])

    def as_last_run(self) -> Json:
        commit = self.base if self.branch else self.head
        return {"commit": commit, "committed_at": self._time_of(commit)}

    def changed_files(self) -> list[str]:
        listing = try_git(self.root, "diff", "--name-only", "--no-renames", "-z", self.base, "--")
        if listing is None:
            raise ThymaError(f"Git could not compare {self.branch} with the default branch.")
        names = listing.split("\0")
        return [name for name in names if name.lower().endswith((".md", ".mdc", ".cursorrules"))]

    def _is_on_a_branch(self, commit: str) -> bool:
        return bool(git(self.root, "for-each-ref", "--count=1", "--contains", commit))

    def _contains(self, commit: str) -> bool:
        asked = ("merge-base", "--is-ancestor", commit, "HEAD")
        return bool(commit) and try_git(self.root, *asked) is not None

    def _time_of(self, commit: str) -> int:
        asked = ("log", "-1", "--no-show-signature", "--format=%ct", commit)
        return int(git(self.root, *asked) or 0) if commit else 0

    def _first_commit(self) -> str:
        if git(self.root, "rev-parse", "--is-shallow-repository") != "false":
            return ""
        return git(self.root, "rev-list", "--max-parents=0", "--first-parent", "HEAD")

    def _name(self) -> str:
        url = git(self.root, "remote", "get-url", "origin").removesuffix(".git").rstrip("/")
        name = re.split("[/:]", url)[-1] or (main_checkout(self.root) or self.root).name
        return re.sub(r"[^A-Za-z0-9._-]+", "-", redact(name).text).strip("._-")[:50] or "this"


def request_for(reading: Reading, position: Position) -> Json:
    """The request, without its `repository`."""
    entries = [entry.as_json() for entry in reading.entries]
    # Without the titles, which would make a citation of the instruction file itself.
    bodies = with_checkout(position.root, [{"text": entry["text"]} for entry in entries])
    changed = position.changed_files() if position.branch else []

    @cache
    def at_base(name: str) -> str:
        try:
            return decode_text(os.fsencode(git(position.root, "show", f"{position.base}:{name}")))
        except ValueError:
            return ""

    def is_on_default(entry: Entry) -> bool:
        lines = entry.passage.text.splitlines()
        return any(
            name not in changed or all(line.strip() in at_base(name) for line in lines)
            for name in entry.files
            if not (position.root / name).is_symlink() or len(entry.files) == 1
        )

    for entry, sent, body in zip(reading.entries, entries, bodies, strict=True):
        sent |= {name: body[name] for name in ("paths", "checkout") if name in body}
        if "checkout" in sent and is_on_default(entry):
            sent["checkout"] = sent["checkout"] | {"branch": "", "clone": ""}
    return {
        "entries": entries,
        "unread": list(reading.unread),
        "pointers": reading.pointers,
        "branch": position.branch,
        "changed": changed,
    }
