"""Deciding whether a command resembles one that failed, and whether it fixes that failure."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

from thyma.guard.failures.classify import is_check
from thyma.guard.failures.steps import INPUT_MARK, operands_of
from thyma.guard.shell.parser import parse_script
from thyma.shared.guard.tools import READ_ONLY_PROGRAMS, are_alternatives

_MIN_OVERLAP = 0.7
_MIN_SPELLING_RATIO = 0.75
_HELP_WORDS = frozenset({"--help", "-h", "--version", "help", "--dry-run"})
_FILE_PROGRAMS = frozenset({"rm", "touch", "mkdir", "chmod", "open", "code"})
_CREATING_PROGRAMS = frozenset({"mkdir", "touch"})
_GIT_READ_ONLY = (["status"], ["diff"], ["log"], ["show"], ["blame"], ["grep"], ["ls-files"])
_GIT_SETUP = (["pull"], ["fetch"], ["submodule"], ["lfs"], ["config"])
_UNKNOWN = re.compile(
    r"(?i)not found|no such|no rule|no match|unknown|unrecognized|invalid|missing|is not an?\b|"
    r"(?:cannot|can't|could not|unable to) (?:find|open|locate)|does not exist|did not match"
)


def _overlap(first: Sequence[str], second: Sequence[str]) -> float:
    return len({*first} & {*second}) / max(1, len({*first, *second}))


def _scripts(words: Sequence[str]) -> set[str]:
    """Inline scripts and queries. If they differ, the commands differ, whatever else matches."""
    return {word for word in words if " " in word or word.startswith(INPUT_MARK)}


def _mentions(output: str, word: str) -> bool:
    return bool(re.search(rf"(?<![\w-]){re.escape(word)}(?![\w-])", output))


def is_similar(failed: Sequence[str], output: str, words: Sequence[str]) -> bool:
    """Whether `words` are likely to fail as `failed` did."""
    if operands_of(failed)[:2] != operands_of(words)[:2] or _scripts(failed) != _scripts(words):
        return False
    # The error names a word that is gone now, so its cause is gone too.
    if any(len(word) > 2 and word in output for word in {*failed} - {*words}):
        return False
    has_same_operands = len(operands_of(words)) > 1 and operands_of(failed) == operands_of(words)
    return has_same_operands or _overlap(failed, words) >= _MIN_OVERLAP


def may_fix(failed: Sequence[str], output: str, words: Sequence[str]) -> bool:
    """Whether `words` are another attempt at the job that `failed` was for.

    A fix is shown to the whole team, so recording none is better than recording an unrelated
    command that happened to work.
    """
    if not (failed and words) or _HELP_WORDS & {*words} or _scripts(failed) != _scripts(words):
        return False
    if failed[0] != words[0]:
        return _is_substitute(failed, words)
    before, after = operands_of(failed), operands_of(words)
    dropped = [word for word in before if word not in after]
    added = [word for word in after if word not in before]
    if not dropped:
        has_new_option = any(word[:1] == "-" or "=" in word for word in {*words} - {*failed})
        is_extended = len(before) > 1 and (
            has_new_option or all(_mentions(output, a) for a in added)
        )
        return not added or is_extended or all("=" in word for word in added)
    if len(after) > 1 and dropped[0] in before[1:2] and _mentions(output, " ".join(after[:2])):
        return True  # The error itself advised it.
    return all(_is_corrected(word, output, added) for word in dropped) or (
        not added and len(after) > 2 and all(_mentions(output, word) for word in dropped)
    )


def has_side_effects(command: str) -> bool:
    """False for a read-only command."""
    return any(
        call.output_files
        or call.program in _CREATING_PROGRAMS
        or (call.program == "sed" and any(word.startswith("-i") for word in call.arguments))
        or not (
            call.is_wrapper
            or call.program in READ_ONLY_PROGRAMS
            or (call.program == "git" and call.arguments[:1] in _GIT_READ_ONLY)
        )
        for call in parse_script(command).calls
    )


def may_prepare(command: str) -> bool:
    """Whether running it could be what makes another command work."""
    calls = [call for call in parse_script(command).calls if not call.is_wrapper]
    only_checks = all(is_check(call.words) or _HELP_WORDS & {*call.words} for call in calls)
    # An inline script or a file write is an edit, not a step to repeat.
    is_edit = any(call.stdin or call.output_files for call in calls)
    # These are the session's own work, and harmful as advice to somebody else.
    is_own_work = any(
        call.program in ("rm", "mv")
        or (call.program == "git" and call.arguments[:1] not in _GIT_SETUP)
        for call in calls
    )
    return has_side_effects(command) and not (only_checks or is_edit or is_own_work)


def _is_substitute(failed: Sequence[str], words: Sequence[str]) -> bool:
    """Another program for the same job: `python3` for `python`, or `bun` for `npm`."""
    before, after = (" ".join(each).replace("-", " ").split() for each in (failed, words))
    if before and after[-len(before) :] == before:
        return True
    old, new = (each[0].rpartition("/")[2].rstrip("0123456789.w") for each in (failed, words))
    if old == new or are_alternatives(old, new):
        return failed[1:] == words[1:] or _overlap(failed[1:], words[1:]) >= 0.6
    is_specific = len(failed) > 2 or (len(failed) == 2 and "." in failed[-1])
    return is_specific and [*failed[1:]] == [*words[1:]] and new not in _FILE_PROGRAMS


def _is_corrected(word: str, output: str, added: Sequence[str]) -> bool:
    """Whether one of the added words is a corrected form of `word`, and not another target."""
    is_unknown = _mentions(output, word) and bool(_UNKNOWN.search(output))
    for new in added:
        is_longer = re.fullmatch(rf"{re.escape(word)}(?:s|[-@=<>~\[].+)|.+/{re.escape(word)}", new)
        is_free_port = word.isdigit() and new.isdigit() and re.search(r"(?i)in ?use", output)
        is_respelled = (
            is_unknown and SequenceMatcher(None, word, new).ratio() >= _MIN_SPELLING_RATIO
        )
        if is_longer or is_free_port or is_respelled:
            return True
    return False
