"""Deciding whether one call of a command line can lose anything.

The disk shows the state before the line runs. It proves something about a call only if the call's
words and folder are certain, and nothing that runs before it can put other data in its way.
"""

import glob
import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import reduce
from itertools import chain, islice, pairwise, takewhile
from pathlib import Path

from thyma.guard.paths import PathRisk, Workspace, alternatives
from thyma.guard.proof.losses import Losses, NoProof, WouldLose
from thyma.guard.proof.own_work import real_location
from thyma.guard.shell.calls import Arguments, Call, read_arguments
from thyma.guard.shell.certainty import always_runs, is_literal, pipeline_end
from thyma.guard.shell.parser import Script
from thyma.repository.git import GitFailed
from thyma.shared.guard.tools import READ_ONLY_PROGRAMS

# These move no file, so whatever they leave in a call's way is a copy, or their own output.
_HARMLESS = (READ_ONLY_PROGRAMS - {"thyma"}) | {"rm", "rmdir", "cp", "tee", "kill", "pkill"}
_HARMLESS_GIT = frozenset({"status", "diff", "log", "show", "ls-files", "rev-parse"})
# These change which files git tracks, and so which ones it deletes.
_STAGING = frozenset({"add", "rm"})
_GIT_OPTIONS = {
    "checkout": "-q --quiet -f --force --",
    "restore": "-q --quiet -W --worktree -S --staged -s --source --",
    "rm": "-q --quiet -f --force -r --",
    "clean": "-q --quiet -f --force -d -x --",
    "branch": "-q --quiet -D -d --delete -f --force",
}
_IGNORE_FILE = re.compile(r"\.gitignore|info/exclude")
_REDIRECTING_VARIABLE = re.compile(r"GIT_\w+|HOME|CDPATH")
# Wildcards that every shell expands as `glob` does: in the last part only, and without ranges.
_PLAIN_PATH = re.compile(r"(?:\.\.?/)*(?!.*(?:/\.\./|\*\*|[*?].*/))(?:[^[{]|\[[\w.]+\])+")
_MAX_FOLDERS = 4
_MAX_MATCHES = 2000
_FAILURES = (NoProof, GitFailed, OSError, OverflowError, ValueError)


@dataclass
class Prover:
    script: Script
    # Where the command line starts. None if the coding tool does not say.
    start: Path | None
    workspace: Workspace
    losses: Losses
    # What a call would lose, where a look has found it.
    found: dict[Call, str] = field(default_factory=dict)
    _proven: set[Call] = field(default_factory=set)

    def is_safe(self, call: Call) -> bool:
        if call not in self._proven and self._passes(call, self._prove):
            self._proven.add(call)
        return call in self._proven

    def may_lose_files(self, call: Call, words: list[str]) -> bool:
        """Whether removing these words may lose a file, going by the disk as it is now."""
        names_hidden = any(word.rpartition("/")[2].startswith(".") for word in words)

        def check(_: Call) -> None:
            self.losses.check_removal(
                path
                for path in filter(self._is_worth_keeping, self._likely_paths(call, words))
                if not path.is_dir() and (names_hidden or not path.name.startswith("."))
            )

        return not self._passes(call, check)

    def names_files(self, call: Call, word: str) -> bool | None:
        """Whether `git checkout WORD` takes the word for files. None if nothing can tell."""
        with suppress(*_FAILURES):
            return any(
                self.losses.listed(folder, "ls-files", "-z", "--", word)
                and not self.losses.git(folder, "rev-parse", "-q", "--verify", f"{word}^{{commit}}")
                for folder in self._git_folders(call)
            )
        try:
            folder = self._likely_folder(call)
            if self.losses.git(Path(folder), "rev-parse", "-q", "--verify", f"refs/heads/{word}"):
                return False
            return bool(self._likely_paths(call, [word])) or None
        except NoProof:
            return None
        except _FAILURES:
            return True

    def _likely_folder(self, call: Call) -> str:
        """Where the parser takes the call to run."""
        moves = (word for option, word in pairwise(call.words) if option == "-C")
        return reduce(self._absolute, (call.folder, *moves), self.workspace.root)

    def _likely_paths(self, call: Call, words: list[str]) -> list[Path]:
        paths: list[Path] = []
        for word in chain.from_iterable(map(alternatives, words)):
            with suppress(NoProof):
                expand = self._expanded if _PLAIN_PATH.fullmatch(word) else self._found_by_git
                paths += expand(self._likely_folder(call), word)
        return paths

    def _found_by_git(self, folder: str, pattern: str) -> list[Path]:
        """For `src/**/*.py` and the like. Unlike `glob`, git can be stopped at the deadline."""
        names = self.losses.listed(Path(folder), "ls-files", "-zco", "--", f":(glob){pattern}")
        return [
            real_location(path) for name in names if os.path.lexists(path := f"{folder}/{name}")
        ]

    def _is_worth_keeping(self, path: Path) -> bool:
        return self.workspace.risk(".", str(path)) is not PathRisk.DISPOSABLE

    def _passes(self, call: Call, check: Callable[[Call], None]) -> bool:
        try:
            check(call)
        except _FAILURES as error:
            if isinstance(error, WouldLose):
                self.found[call] = str(error)
            elif isinstance(error, GitFailed):
                self.found.setdefault(call, "There was no time to check what would be lost.")
            return False
        return True

    def _prove(self, call: Call) -> None:
        if call.program == "rm":
            self._check_rm(call)
        elif call.program == "git":
            for folder in self._git_folders(call):
                self._check_git(call, folder)
        else:
            raise NoProof
        is_settled = all(self._is_harmless(each, call) for each in self._not_after(call))
        if not is_settled or self.losses.own_work.is_moving_files:
            raise NoProof

    def _not_after(self, call: Call) -> list[Call]:
        end = pipeline_end(call)
        calls = takewhile(lambda it: not it.node or it.node.start_byte < end, self.script.calls)
        return [each for each in calls if each is not call]

    def _is_harmless(self, earlier: Call, call: Call) -> bool:
        action = _git_words(call)[0] if call.program == "git" else ""
        if action == "clean" and self._may_change_ignore_rules(earlier):
            return False
        if earlier in self._proven or earlier.words[0] in _HARMLESS:
            return True
        if earlier.words[0] != "git":
            return False
        verb, *words = _git_words(earlier)
        if verb == "worktree":
            return words[:1] in (["list"], ["prune"], ["remove"])
        if verb in _STAGING:
            return action in ("", "branch")
        if action != "branch":
            return verb in _HARMLESS_GIT or verb == "fetch"
        # Changing branch moves no ref.
        is_switch = verb in ("checkout", "switch") and read_arguments(words).flags <= {"-q"}
        return is_switch or verb in _HARMLESS_GIT

    def _may_change_ignore_rules(self, call: Call) -> bool:
        names_them = any(map(_IGNORE_FILE.search, (*call.words, *call.output_files)))
        return names_them or self.losses.restores_ignore_rules

    def _folders(self, call: Call) -> set[str]:
        """Every folder in which the call may run, since a `cd` can be skipped or fail."""
        is_redirected = any(map(_REDIRECTING_VARIABLE.fullmatch, self.script.variables))
        if is_redirected or not (self.script.is_complete and is_literal(call)):
            raise NoProof
        folders = {str(self.start) if self.start else ""}
        may_be_gone = False
        for each in takewhile(lambda it: it is not call, self.script.calls):
            if each.program in ("cd", "pushd", "popd"):
                words = each.arguments
                if len(words) != 1 or re.search(r"^[-+]|[*?[{]", words[0]) or not is_literal(each):
                    raise NoProof
                reached = {os.path.normpath(self._absolute(it, words[0])) for it in folders}
                exists = not may_be_gone and all(os.access(f"{it}/", os.X_OK) for it in reached)
                folders = reached if exists and always_runs(each) else folders | reached
            may_be_gone |= each.program not in READ_ONLY_PROGRAMS
            if len(folders) > _MAX_FOLDERS:
                raise NoProof
        return folders

    def _absolute(self, folder: str, word: str) -> str:
        if word.startswith("~"):
            head, _, word = word.partition("/")
            # In quotes, `~` is a name like any other.
            is_home = head == "~" and not (folder and os.path.lexists(f"{folder}/~"))
            folder = self.workspace.home if is_home else ""
        if not (folder or word.startswith("/")):
            raise NoProof
        return word if word.startswith("/") else f"{folder}/{word}"

    def _check_rm(self, call: Call) -> None:
        words = read_arguments(call.arguments).operands
        paths = {
            path
            for folder in self._folders(call)
            for word in words
            for path in self._expanded(folder, word)
            if self._is_worth_keeping(path)
        }
        # Finding nothing may only mean that the command runs somewhere else, as in a container.
        if not paths and not self._is_made_again(call, words):
            raise NoProof
        self.losses.check_removal(sorted(paths))

    def _is_made_again(self, call: Call, words: list[str]) -> bool:
        """Whether it only clears the way for a new folder, as in `rm -rf demo && mkdir demo`."""
        later = self.script.calls[self.script.calls.index(call) :]
        making = (each for each in later if each.program == "mkdir" or "clone" in each.words[:2])
        made = [f"{word}/" for each in making for word in each.arguments]
        return all(any(each.startswith(f"{word.rstrip('/')}/") for each in made) for word in words)

    def _expanded(self, folder: str, word: str) -> list[Path]:
        """The existing paths that the word names, whether or not it was in quotes."""
        found = []
        for each in alternatives(word):
            if not _PLAIN_PATH.fullmatch(each):
                raise NoProof
            pattern = self._absolute(glob.escape(folder), each)
            matches = glob.iglob(pattern, include_hidden=True)  # noqa: PTH207
            found += [self._absolute(folder, each), *islice(matches, _MAX_MATCHES)]
            if len(found) > _MAX_MATCHES:
                raise OverflowError
            self.losses.check_time()
        found.append(self._absolute(folder, word))
        return [path for path in map(real_location, found) if os.path.lexists(path)]

    def _git_folders(self, call: Call) -> list[Path]:
        folders = self._folders(call)
        if call.arguments[:1] == ["-C"]:
            folders = {self._absolute(each, "".join(call.arguments[1:2])) for each in folders}
        verb, *words = _git_words(call)
        if "" in folders or verb.startswith("-") or any(re.search(r"^~|\{", it) for it in words):
            raise NoProof
        return [Path(each) for each in sorted(folders)]

    def _check_git(self, call: Call, folder: Path) -> None:
        verb, *words = _git_words(call)
        arguments = read_arguments(words, ("-s", "--source"))
        # `-fd` is also listed as `-f` and `-d`.
        options = {flag for flag in arguments.flags if re.fullmatch(r"-\w|--[^=]*", flag)}
        is_plain = all(re.fullmatch(r"-[a-zA-Z]+|--.*|-s=.*", flag) for flag in arguments.flags)
        is_known = verb in _GIT_OPTIONS and options <= {*_GIT_OPTIONS[verb].split()}
        if not (is_plain and is_known):
            raise NoProof
        if verb == "branch":
            self._check_branches(folder, arguments.operands)
        elif verb == "clean":
            ignored = [] if "-x" in options else ["--exclude-standard"]
            listing = ("ls-files", "-zo", *ignored, "--", *arguments.operands)
            if not (names := self.losses.listed(folder, *listing)):
                raise NoProof
            self.losses.check_removal(real_location(f"{folder}/{name}") for name in names)
        else:
            source, pathspecs = self._source_and_paths(folder, verb, words, arguments)
            if not pathspecs or source.startswith("-"):
                raise NoProof
            self.losses.check_overwrite(folder, pathspecs, source)

    def _source_and_paths(
        self, folder: Path, verb: str, words: list[str], arguments: Arguments
    ) -> tuple[str, list[str]]:
        operands = arguments.operands
        if verb != "checkout":
            given = (flag for flag in arguments.flags if flag.startswith(("-s=", "--source=")))
            sources = [flag.partition("=")[2] for flag in given]
            if len(sources) > 1:
                raise NoProof
            return "".join(sources), operands
        if "--" in words:
            has_source = len(operands) > len(words) - words.index("--") - 1
        else:
            is_revision = ("rev-parse", "-q", "--verify", f"{''.join(operands[:1])}^{{tree}}")
            has_source = bool(operands and self.losses.git(folder, *is_revision))
        return (operands[0], operands[1:]) if has_source else ("", operands)

    def _check_branches(self, folder: Path, branches: list[str]) -> None:
        # Two branches that the line deletes must not vouch for each other.
        deleting = (each for each in self.script.calls if {"branch", "push"} & {*each.words})
        doomed = {word for each in deleting for word in each.words}
        for branch in branches:
            self.losses.check_branch(folder, branch, doomed)


def _git_words(call: Call) -> list[str]:
    """The subcommand and its arguments."""
    return (call.arguments[2:] if call.arguments[:1] == ["-C"] else call.arguments) or [""]
