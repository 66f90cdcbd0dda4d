"""Whether a command is like one that failed, and whether it is that failure's fix."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

from thyma.guard.failures.classify import is_check
from thyma.guard.failures.steps import INPUT_MARK, operands_of
from thyma.guard.shell.parser import parse_script
from thyma.shared.guard.tools import READ_ONLY_PROGRAMS, are_rivals

_SIMILAR = 0.7
_RESPELLED = 0.75
_ASKING = frozenset({"--help", "-h", "--version", "help", "--dry-run"})
_HANDLING_FILES = frozenset({"rm", "touch", "mkdir", "chmod", "open", "code"})
_CHANGING = frozenset({"mkdir", "touch"})
_GIT_LOOKS = (["status"], ["diff"], ["log"], ["show"], ["blame"], ["grep"], ["ls-files"])
_GIT_PREPARES = (["pull"], ["fetch"], ["submodule"], ["lfs"], ["config"])
_UNKNOWN = re.compile(
    r"(?i)not found|no such|no rule|no match|unknown|unrecognized|invalid|missing|is not an?\b|"
    r"(?:cannot|can't|could not|unable to) (?:find|open|locate)|does not exist|did not match"
)


def _overlap(first: Sequence[str], second: Sequence[str]) -> float:
    return len({*first} & {*second}) / max(1, len({*first, *second}))


def _scripts(words: Sequence[str]) -> set[str]:
    """Another script or query is another command, however alike the words around it."""
    return {word for word in words if " " in word or word.startswith(INPUT_MARK)}


def _says(output: str, word: str) -> bool:
    return bool(re.search(rf"(?<![\w-]){re.escape(word)}(?![\w-])", output))


def is_similar(failed: Sequence[str], output: str, words: Sequence[str]) -> bool:
    """Whether `words` are likely to fail as `failed` did."""
    if operands_of(failed)[:2] != operands_of(words)[:2] or _scripts(failed) != _scripts(words):
        return False
    # The error names a word that is gone now, so its cause is gone too.
    if any(len(word) > 2 and word in output for word in {*failed} - {*words}):
        return False
    has_same_operands = len(operands_of(words)) > 1 and operands_of(failed) == operands_of(words)
    return has_same_operands or _overlap(failed, words) >= _SIMILAR


def may_fix(failed: Sequence[str], output: str, words: Sequence[str]) -> bool:
    """Whether `words` are another attempt at what `failed` was for.

    The whole team is told a fix, so none is better than the next command that happened to work.
    """
    if not (failed and words) or _ASKING & {*words} or _scripts(failed) != _scripts(words):
        return False
    if failed[0] != words[0]:
        return _is_stand_in(failed, words)
    mine, theirs = operands_of(failed), operands_of(words)
    dropped = [word for word in mine if word not in theirs]
    added = [word for word in theirs if word not in mine]
    if not dropped:
        has_new_option = any(word[:1] == "-" or "=" in word for word in {*words} - {*failed})
        is_extended = len(mine) > 1 and (has_new_option or all(_says(output, a) for a in added))
        return not added or is_extended or all("=" in word for word in added)
    if len(theirs) > 1 and dropped[0] in mine[1:2] and _says(output, " ".join(theirs[:2])):
        return True  # The error itself advised it.
    return all(_is_mended(word, output, added) for word in dropped) or (
        not added and len(theirs) > 2 and all(_says(output, word) for word in dropped)
    )


def does_something(command: str) -> bool:
    """False for a command that only looks."""
    return ">>" in command or any(
        call.overwrites not in ([], ["/dev/null"])
        or call.program in _CHANGING
        or (call.program == "sed" and any(word.startswith("-i") for word in call.arguments))
        or not (
            call.is_wrapper
            or call.program in READ_ONLY_PROGRAMS
            or (call.program == "git" and call.arguments[:1] in _GIT_LOOKS)
        )
        for call in parse_script(command).calls
    )


def may_prepare(command: str) -> bool:
    """Whether running it could be what makes another command work."""
    calls = [call for call in parse_script(command).calls if not call.is_wrapper]
    only_checks = all(is_check(call.words) or _ASKING & {*call.words} for call in calls)
    # A script that is typed in, or a file that is written, is an edit and no step to repeat.
    is_edit = any(call.stdin or call.overwrites not in ([], ["/dev/null"]) for call in calls)
    # These are the session's own work, and harmful as advice to somebody else.
    is_own_work = any(
        call.program in ("rm", "mv")
        or (call.program == "git" and call.arguments[:1] not in _GIT_PREPARES)
        for call in calls
    )
    return does_something(command) and not (only_checks or is_edit or is_own_work)


def _is_stand_in(failed: Sequence[str], words: Sequence[str]) -> bool:
    """Another program for the same job: `python3` for `python`, or `bun` for `npm`."""
    mine, theirs = (" ".join(each).replace("-", " ").split() for each in (failed, words))
    if mine and theirs[-len(mine) :] == mine:
        return True
    old, new = (each[0].rpartition("/")[2].rstrip("0123456789.w") for each in (failed, words))
    if old == new or are_rivals(old, new):
        return failed[1:] == words[1:] or _overlap(failed[1:], words[1:]) >= 0.6
    is_specific = len(failed) > 2 or (len(failed) == 2 and "." in failed[-1])
    return is_specific and [*failed[1:]] == [*words[1:]] and new not in _HANDLING_FILES


def _is_mended(word: str, output: str, added: Sequence[str]) -> bool:
    """Whether one of the new words is this one made right, and not another target."""
    is_unknown = _says(output, word) and bool(_UNKNOWN.search(output))
    for new in added:
        is_longer = re.fullmatch(rf"{re.escape(word)}(?:s|[-@=<>~\[].+)|.+/{re.escape(word)}", new)
        is_free_port = word.isdigit() and new.isdigit() and re.search(r"(?i)in ?use", output)
        is_respelled = is_unknown and SequenceMatcher(None, word, new).ratio() >= _RESPELLED
        if is_longer or is_free_port or is_respelled:
            return True
    return False
