"""One program that a command line would run, and how to read its arguments."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node

_SHORT_FLAGS = re.compile(r"-[A-Za-z]+")


@dataclass(eq=False)
class Call:
    # Unquoted, with the variables that the command line itself sets filled in.
    words: list[str]
    # The working folder after earlier `cd`s: relative to the project's root, absolute, or under
    # "~".
    folder: str = "."
    # The text of its here-document or here-string.
    stdin: str = ""
    piped_from: "Call | None" = None
    # The files that its redirections truncate.
    overwrites: list[str] = field(default_factory=list)
    # The files that they append to.
    appends: list[str] = field(default_factory=list)
    # The `xargs` or `find` that supplies more arguments.
    fed_by: "Call | None" = None
    # Whether it only starts another call, as `sudo` does.
    is_wrapper: bool = False
    wrapper: "Call | None" = None
    # The `NAME=value` words before it.
    assignments: list[str] = field(default_factory=list)
    # Whether its exit status is lost, as before `|`, `||` or `;`.
    is_masked: bool = False
    # Its place in the command line. None inside a script that the line passes to another shell.
    node: "Node | None" = None

    @property
    def outermost(self) -> "Call":
        return self.wrapper.outermost if self.wrapper else self

    @cached_property
    def program(self) -> str:
        name = self.words[0].rpartition("/")[2] if self.words else ""
        # WSL runs Windows programs, whose names ignore case.
        return name[:-4].rpartition("\\")[2].lower() if name.lower().endswith(".exe") else name

    @property
    def arguments(self) -> list[str]:
        return self.words[1:]

    @property
    def output_files(self) -> list[str]:
        """The files that its redirections write to, except devices."""
        return [each for each in self.overwrites + self.appends if not each.startswith("/dev/")]

    def input_text(self) -> str:
        """Its standard input, as far as the command line shows it."""
        source = self.piped_from
        if self.stdin or source is None:
            return self.stdin
        if source.program in ("echo", "printf"):
            printed = (word for word in source.arguments if not re.fullmatch(r"-[neE]+|%s.*", word))
            return " ".join(printed).replace("\\n", "\n")
        return source.stdin if source.program == "cat" else ""


@dataclass(frozen=True)
class Arguments:
    # `-rf` is stored as `-rf`, `-r` and `-f`; `--mode x` as `--mode` and `--mode=x`.
    flags: frozenset[str]
    operands: list[str]
    # The positions of the operands that follow an option, and so may really be its value.
    possible_values: frozenset[int]


def read_arguments(words: list[str], value_options: Collection[str] = ()) -> Arguments:
    flags: set[str] = set()
    operands: list[str] = []
    possible_values: set[int] = set()
    remaining = iter(words)
    for word in remaining:
        if word == "--":
            flags.add(word)
            operands += remaining
        elif word in value_options:
            flags |= {word, f"{word}={next(remaining, '')}"}
        elif word.startswith("-") and word != "-":
            flags |= {word, word.partition("=")[0]}
            if "=" not in word:
                possible_values.add(len(operands))
            if _SHORT_FLAGS.fullmatch(word):
                for position, letter in enumerate(word[1:], 2):
                    flags.add(f"-{letter}")
                    if f"-{letter}" in value_options:
                        flags.add(f"-{letter}={word[position:] or next(remaining, '')}")
                        break
        else:
            operands.append(word)
    return Arguments(frozenset(flags), operands, frozenset(possible_values))
