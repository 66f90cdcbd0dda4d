"""Whether a call uses a term, such as `npm` or `git push --force`, or only mentions it."""

import re
from collections.abc import Sequence

from thyma.guard.shell.calls import Call
from thyma.shared.guard.tools import READ_ONLY_PROGRAMS, TOOLS

_INSTALLING = frozenset({"install", "add", "i"})
_TEXT_OPTIONS = frozenset({"-m", "-am", "--message", "--title", "--body", "--grep", "--comment"})
_SEARCHING = (["git", "grep"], ["git", "log"])
# `HEAD:main` and `origin/main` are about `main`.
_BRANCH = re.compile(r"(?:\+|[\w./+-]*:|refs/heads/|origin/|upstream/){1,3}(\w[\w./-]*)")
_VERSION = re.compile(r"(?<=\w)(?:@|[=<>~]=)[\w.^~*-]*$")


def active_words(call: Call) -> list[str]:
    """The program and the arguments that act, in lower case. Messages and patterns are left out."""
    words = [call.program]
    is_looking = call.program in READ_ONLY_PROGRAMS or call.words[:2] in _SEARCHING
    for before, word in zip(call.words, call.arguments, strict=False):
        if is_looking and not (word.startswith("-") or [before, word] in _SEARCHING):
            continue
        if word and " " not in word and before not in _TEXT_OPTIONS and len(word) < 300:
            words.append(_VERSION.sub("", word))
            if call.program == "git" and (branch := _BRANCH.fullmatch(word)):
                words.append(branch[1])
    # `-d` and `-D` are different flags.
    return [word if word.startswith("-") else word.casefold() for word in words]


def can_match_at(term: Sequence[str], words: Sequence[str], position: int) -> bool:
    is_tool = len(term) == 1 and term[0] in TOOLS
    return position == 0 or not is_tool or not _INSTALLING.isdisjoint(words[:position])


def uses(call: Call, words: list[str], term: Sequence[str]) -> bool:
    """Whether `words` have the term's flags anywhere and its other words in order.

    `words` are the call's `active_words`.
    """
    if not all(_has_flag(words, word) for word in term if word.startswith("-")):
        return False
    position = 0
    for word in (word for word in term if not word.startswith("-")):
        if position == 0 and word == call.words[0].casefold():
            position = 1
        elif word in words[position:] and can_match_at(term, words, words.index(word, position)):
            position = words.index(word, position) + 1
        else:
            return False
    return bool(term)


def _has_flag(words: list[str], flag: str) -> bool:
    for word in words:
        if word == flag or word.startswith(f"{flag}="):
            return True
        if all(re.fullmatch(r"-[A-Za-z]+", each) for each in (word, flag)) and {*flag} <= {*word}:
            return True
    return False
