"""The reverts and fixes in a repository's history whose messages explain why."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from thyma.repository.git import git

MAX_COMMITS = 5000
_MAX_MESSAGE = 20_000
_MIN_WORDS = 6
_REVERT = re.compile(r"^\W*(?:\S+[:\]] )?(?:revert|back(?:ed|ing)? ?out|roll(?:ed)? ?back)", re.I)
_FIX = re.compile(
    r"\b(?:(?:hot|bug)?fix(?:e[sd])?|bug|regression|work ?around|prevent|avoid|stop|pin|disable|"
    r"don't|do not|never)\b",
    re.IGNORECASE,
)
_REASON = re.compile(
    r"\b(?:because|since|otherwise|due to|caus(?:e[sd]?|ing)|turn(?:s|ed) out|so that|the reason|"
    r"le(?:d|ads?|ading) to|result(?:s|ed|ing) in|broke|breaks?|must|(?:can|does|did)(?: ?no|n?')t|"
    r"fail(?:s|ed)|requires?|needs|silently|never|crash(?:es|ed))\b|, (?:so|which) ",
    re.IGNORECASE,
)
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)|```.*?(?:```|\Z)", re.DOTALL)
# What git, a forge or a template adds: trailers, checklists, headings and bare links.
_BOILERPLATE = re.compile(
    r"^[ \t]*(?:[\w-]+-(?:by|id|on|to|session):.*|\(?cherry.picked from.*|[-*] \[[ x]\].*|#+ .*"
    r"|-{3,}|(?:fix(?:es)?|closes|resolves|reverts|refs?|see):? \S+|https?://\S+"
    r"|\W*generated with .*)[ \t]*$|This reverts commit\s+\w+[.,]?",
    re.IGNORECASE | re.MULTILINE,
)


@dataclass(frozen=True)
class Commit:
    id: str
    date: str
    subject: str
    reason: str
    is_revert: bool


def explained_commits(root: Path) -> list[Commit]:
    """Reverts first, then the fixes that say the most about their cause, each newest first."""
    return sorted(_explained(root), key=lambda each: (not each.is_revert, -_reasons_in(each)))


def _reasons_in(commit: Commit) -> int:
    """Counted in the opening alone, since no more is shown."""
    found = {word.lower() for word in _REASON.findall(commit.reason[:400])}
    return 0 if commit.is_revert else min(len(found), 3)


def _explained(root: Path) -> Iterator[Commit]:
    options = ("-z", "--no-merges", "--no-show-signature", "--encoding=UTF-8")
    log = git(root, "log", f"-{MAX_COMMITS}", *options, "--format=%h%n%as%n%an%n%s%n%b")
    seen = set()
    for record in filter(None, log.split("\0")):
        commit, date, author, subject, body = record.split("\n", 4)
        is_revert = bool(_REVERT.match(subject))
        if author.endswith("[bot]") or not (is_revert or _FIX.search(subject)):
            continue
        reason = _BOILERPLATE.sub("", _COMMENT.sub("", body[:_MAX_MESSAGE])).strip()
        # A squash merge lists the subjects of its commits, which explain nothing.
        prose = " ".join(line for line in reason.splitlines() if not line.startswith("* "))
        is_explained = len(prose.split()) >= _MIN_WORDS and (is_revert or _REASON.search(prose))
        if (is_explained or " because " in subject) and (subject, reason) not in seen:
            seen.add((subject, reason))
            yield Commit(commit, date, subject, reason, is_revert)


def files_changed_by(root: Path, commit: str) -> list[str]:
    options = ("-r", "-z", "--root", "--no-commit-id", "--name-only", "--no-renames")
    return git(root, "diff-tree", *options, commit).split("\0")[:-1]
