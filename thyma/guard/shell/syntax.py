"""Running tree-sitter's bash grammar within time limits, and unquoting words."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from itertools import count

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

_PARSE_SECONDS = 0.4
_MAX_SLOWDOWN = 3
_CHUNK_BYTES = 2048
# The grammar's cost grows with the square of a pipeline's length, in memory too.
_MAX_PIPELINE_STAGES = 40
_MAX_HEREDOCS = 100
_PIPE = re.compile(rb"(?<![|>])\|(?![|&])|\|&")
_AS_ASCII = bytes(byte if 0 < byte < 128 else ord("x") for byte in range(256))
_C_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


@dataclass(frozen=True)
class Budget:
    """A limit on CPU time, so that load does not change the verdict, with a wall-clock cap."""

    cpu_start: float = field(default_factory=time.thread_time)
    wall_start: float = field(default_factory=time.monotonic)

    def is_spent(self, times: int = 1) -> bool:
        waited = (time.monotonic() - self.wall_start) / _MAX_SLOWDOWN
        return max(time.thread_time() - self.cpu_start, waited) > _PARSE_SECONDS * times


@cache
def _bash() -> Language:
    return Language(tree_sitter_bash.language())


def _sanitised(source: bytes) -> bytes:
    """A copy of the same length that is safe to parse. Words are read from the original."""
    safe = re.sub(rb"(?<=\w)\\\n(?=\w)", b"__", source.translate(_AS_ASCII))
    # The grammar parses what follows a bare `==` as a pattern, even after `echo`.
    safe = re.sub(rb"(?<=\s)==(?![^\s;&|])", b"!=", safe)
    if safe.count(b"|") > _MAX_PIPELINE_STAGES:
        stage = count(1)
        safe = _PIPE.sub(
            lambda pipe: (
                pipe[0] if next(stage) % _MAX_PIPELINE_STAGES else b";".ljust(len(pipe[0]))
            ),
            safe,
        )
    # Its scanner keeps every open here-document in a buffer of fixed size.
    *early, late = safe.split(b"<<", _MAX_HEREDOCS)
    return b"<<".join([*early, late.replace(b"<<", b"< ")])


def parse(source: bytes, budget: Budget) -> tuple[Node, int]:
    """The tree, and how many bytes it covers: fewer than all if the time ran out."""
    safe = _sanitised(source)
    if len(safe) <= _CHUNK_BYTES:
        return Parser(_bash()).parse(safe).root_node, len(safe)
    end = len(safe)

    def read(offset: int, _: object) -> bytes:
        nonlocal end
        if budget.is_spent():
            end = min(end, offset)
        return safe[offset : min(end, offset + _CHUNK_BYTES)]

    return Parser(_bash()).parse(read).root_node, end


def text_of(node: Node, source: bytes) -> str:
    return source[node.start_byte : node.end_byte].decode(errors="replace")


def unquote(node: Node, source: bytes, expand: Callable[[str], str]) -> str:
    """The word as the program would get it. `expand` is given each `$NAME` and `$(...)`."""
    text = text_of(node, source)
    match node.type:
        case "raw_string":
            return text[1:-1]
        case "ansi_c_string":
            return re.sub(r"\\(x[0-9a-fA-F]{2}|.)", _c_escape, text[2:-1])
        case "simple_expansion" | "expansion" | "command_substitution":
            return expand(text)
        case "concatenation" | "command_name":
            return "".join(unquote(part, source, expand) for part in node.children)
        case "string":
            return _double_quoted(node, source, expand)
    return re.sub(r"\\\n|\\(.)", r"\1", text) if "\\" in text else text


def _c_escape(found: re.Match[str]) -> str:
    escape = found[1]
    return chr(int(escape[1:], 16)) if len(escape) == 3 else _C_ESCAPES.get(escape, escape)


def _double_quoted(node: Node, source: bytes, expand: Callable[[str], str]) -> str:
    def literal(start: int, end: int) -> str:
        return re.sub(r'\\\n|\\([$`"\\])', r"\1", source[start:end].decode(errors="replace"))

    parts, position = [], node.start_byte + 1
    for child in node.named_children:
        if child.type != "string_content":
            # The grammar counts the blanks before an expansion as part of it.
            text = text_of(child, source)
            blanks = text[: len(text) - len(text.lstrip())]
            parts += [literal(position, child.start_byte), blanks, expand(text.lstrip())]
            position = child.end_byte
    return "".join([*parts, literal(position, node.end_byte - 1)])
