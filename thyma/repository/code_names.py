"""Finding where code names are defined, and whether they still occur. No parser is involved."""

import codecs
import os
import re
import stat
import time
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from thyma.repository.git import try_git, visible_files
from thyma.shared.checkout import MAX_FILES_PER_NAME

# A larger file is generated, or data.
MAX_FILE_BYTES = 1024 * 1024
_MAX_LINE_BYTES = 1000
# `git grep` reads each file once per pattern, so for more names it is slower than Python.
_MAX_GREP_PATTERNS = 12
# A name that more files define, such as `set_up`, is too common to say what a text is about.
_MAX_DEFINITIONS = 3
_SOURCE_SUFFIXES = tuple(
    f".{suffix}"
    for suffix in """py pyi js jsx mjs cjs ts tsx mts cts vue svelte go rs rb java kt kts scala
    swift c h cc cpp hpp cs php ex exs dart lua sh bash sql tf zig proto""".split()  # noqa: SIM905
)
_SEPARATORS = bytes(byte if re.match(rb"\w", bytes([byte])) else 32 for byte in range(256))
_DEFINITION = re.compile(
    rb"""\b(?:def|defp|class|function|func|fun|fn|struct|enum|trait|interface|module|message)
        [ ](?:\([^)\n]{0,80}\)[ ])?(\w+)
    | ^(?:(?:export|pub|static|declare)[ ])*(?:const|let|var|val|type|\#define)[ ](\w+)
    | ^(\w+)(?::[^=\n]{1,80})?[ ]?=(?!=)
    # A function or method without a keyword, as in C, Java and JavaScript classes.
    | ^[ \t]*(?:(?!if|for|while|return|match|else)[\w<>\[\]*&]+[ ]\*?){0,5}(\w+)
        \([^()\n]{0,200}\)[^\n;=.]{0,80}[ \n]\{$
    # An environment variable, which is read but never defined.
    | (?:environ|[gG]etenv|env|ENV)(?:\.get|::var)?[.(\[]["']?([A-Z]\w+)
    """,
    re.MULTILINE | re.VERBOSE,
)


def is_source(file: str) -> bool:
    return file.endswith(_SOURCE_SUFFIXES)


def words_in(content: bytes) -> set[bytes]:
    return set(content.translate(_SEPARATORS).split())


def names_in(content: bytes, names: Iterable[str]) -> list[str]:
    """For a few names, this is quicker than `words_in`."""
    spaced = b" %b " % content.translate(_SEPARATORS)
    return [name for name in names if f" {name} ".encode() in spaced]


def read_source(root: Path, file: str) -> bytes:
    """The start of a regular file, or nothing."""
    # `verify` reads thousands, and with pathlib or a full-size buffer that takes twice as long.
    path = f"{root}/{file}"
    with suppress(OSError):
        if stat.S_ISREG((status := os.stat(path)).st_mode):  # noqa: PTH116
            with open(path, "rb", buffering=0) as source:  # noqa: PTH123
                return source.read(min(status.st_size, MAX_FILE_BYTES))
    return b""


def locate_names(root: Path, names: Collection[str], seconds: float) -> dict[str, list[str]]:
    """For each name that is defined here: the files that define it, then a few that use it.

    It finds nothing if the search takes too long.
    """
    deadline = time.monotonic() + seconds
    wanted = {name.encode() for name in names}
    defining: dict[bytes, list[str]] = defaultdict(list)
    using: dict[bytes, list[str]] = defaultdict(list)
    for file in filter(is_source, _candidates(root, names, seconds)):
        if time.monotonic() > deadline:
            return {}
        content = read_source(root, file)
        if present := wanted & words_in(content):
            defined = _defined_in(content, present)
            for name in present:
                (defining if name in defined else using)[name].append(file)
    return {
        name.decode(): [*files, *using[name]][:MAX_FILES_PER_NAME]
        for name, files in defining.items()
        if len(files) <= _MAX_DEFINITIONS
    }


def _candidates(root: Path, names: Collection[str], seconds: float) -> list[str]:
    if len(names) > _MAX_GREP_PATTERNS:
        return visible_files(root)
    search = ("grep", "--untracked", "--no-recurse-submodules", "--no-color", "-lzIF", "-f", "-")
    return (try_git(root, *search, stdin="\n".join(names), timeout=seconds) or "").split("\0")


def _defined_in(content: bytes, names: set[bytes]) -> set[bytes]:
    lines = content.removeprefix(codecs.BOM_UTF8).splitlines()
    # Each with the next line, where a function's opening brace may be.
    naming = (
        b"\n".join(lines[number : number + 2])
        for number, line in enumerate(lines)
        if len(line) <= _MAX_LINE_BYTES and not names.isdisjoint(words_in(line))
    )
    return {b"".join(groups) for each in naming for groups in _DEFINITION.findall(each)}
