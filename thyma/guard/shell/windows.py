"""Scripts for cmd.exe and PowerShell, as WSL starts them. Their deletions are read as `rm`."""

import re
from collections.abc import Iterator
from itertools import pairwise

from thyma.guard.shell.calls import Call

WINDOWS_SHELLS = frozenset({"cmd", "powershell", "pwsh"})
_MAX_SCRIPT_LENGTH = 100_000
_SCRIPT_OPTION = re.compile(r"(?i)//?[ck]|-c(?:om(?:mand)?)?")
_TOKEN = re.compile(r"""(?:"[^"]*+"|'[^']*+'|[^\s;&|{}(),"'])++|[;&|{}()\n]""")
_SEPARATORS = frozenset(";&|{}()\n")
_REMOVING = frozenset({"rd", "rmdir", "del", "erase", "remove-item", "ri", "rm"})
_LISTING = frozenset({"get-childitem", "gci", "get-item", "dir", "ls"})
_CHANGING_FOLDER = frozenset({"cd", "chdir", "pushd", "set-location"})
_OPTION = re.compile(r"(?i)-.*|(?://?[a-z](?::\S+)?)+")
_RECURSIVE = re.compile(r"(?i)-r(?:f|e(?:c\w*)?)?(?::\$true)?|(?:/+\w)*/s(?:/\w)*")
_VALUE_OPTIONS = frozenset({"-erroraction", "-ea", "-exclude", "-include", "-filter"})
_PLACES = (
    (r"%te?mp%|\$env:te?mp|[a-z]:/users/[^/]+/appdata/local/temp", "/tmp"),
    (r"%userprofile%|\$env:userprofile|\$home", "~"),
    (r"%(\w+)%", r"$\1"),
    (r"([a-z]):", r"/mnt/\1"),
)


def started_by_windows_shell(call: Call) -> Iterator[Call]:
    arguments = call.arguments
    starts = (at for at, word in enumerate(arguments, 1) if _SCRIPT_OPTION.fullmatch(word))
    # Windows PowerShell takes a script without any option.
    start = next(starts, 0 if call.program == "powershell" else len(arguments))
    folder, listed = call.folder, list[str]()
    for words in _statements(" ".join(arguments[start:]) or call.input_text()):
        program, paths = words[0].casefold(), _paths(words[1:])
        if program in _CHANGING_FOLDER and paths:
            folder = paths[0] if paths[0][0] in "/~$" else f"{folder}/{paths[0]}"
        elif program in _LISTING:
            filters = _values(words, "-filter", "-include") or ["*"]
            listed = [f"{path}/{name}" for path in paths or ["."] for name in filters]
        elif program not in _REMOVING:
            yield Call(words, folder)
        elif "-whatif" not in map(str.casefold, words):
            flags = ["-r"] if any(map(_RECURSIVE.fullmatch, words)) else []
            yield Call(["rm", *flags, *(paths or listed)], folder)


def _statements(script: str) -> Iterator[list[str]]:
    words: list[str] = []
    for token in [*_TOKEN.findall(script[:_MAX_SCRIPT_LENGTH]), ";"]:
        if token not in _SEPARATORS:
            words.append(re.sub("[\"']", "", token))
        elif words:
            # In cmd.exe, no bracket separates `if exist PATH` from its command.
            if command := words[3:] if " ".join(words[:2]).casefold() == "if exist" else words:
                yield command
            words = []


def _values(words: list[str], *options: str) -> list[str]:
    return [word for name, word in pairwise(words) if name.lower() in options]


def _paths(words: list[str]) -> list[str]:
    values = _values(words, *_VALUE_OPTIONS)
    return [
        _as_posix(word)
        for word in words
        if word and word not in values and not _OPTION.fullmatch(word) and ">" not in word
    ]


def _as_posix(word: str) -> str:
    path = word.replace("\\", "/")
    for windows, posix in _PLACES:
        path = re.sub(f"(?i)^(?:{windows})(?=/|$)", posix, path)
    return path
