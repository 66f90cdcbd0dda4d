"""Saved rules and notes that quote a command."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import Any, NamedTuple

from thyma.guard.failures.steps import operands_of
from thyma.guard.shell.calls import Call
from thyma.guard.terms import uses
from thyma.shared.guard.tools import READ_ONLY_PROGRAMS, TOOLS, term_words
from thyma.shared.text.display import shorten

EXCERPT_LENGTH = 240
_MAX_COMPARED = 50
_QUOTED = re.compile(r"`([^`\n]{2,300})`|\"([^\"\n]{2,300})\"|(?<!\w)'([^'\n]{2,300})'(?!\w)")
_PLACEHOLDER = re.compile(r"[<\[{$].*|[A-Z_]{2,}|\.\.\.|…|\w+=.*")


class Mention(NamedTuple):
    id: str
    excerpt: str
    pinned: bool
    updated_at: str
    loaded_with: list[str]


def _commands_in(memory: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield each quoted or fenced text, with the excerpt to show for it."""
    is_rule, is_fenced = memory["type"] == "procedural", False
    title = memory["title"] or ""
    for line in f"{memory['text']}\n{title}\n{memory['when'] or ''}".split("\n"):
        excerpt = line if not is_rule and line in memory["text"] else memory["text"]
        # `tidy` takes a note's title from its first line.
        if title and not is_rule and not excerpt.lstrip("-*+ ").startswith(title):
            excerpt = f"{title}: {excerpt}"
        if line.lstrip().startswith("```"):
            is_fenced = not is_fenced
        elif is_fenced:
            yield line.partition(" #")[0].strip().removeprefix("$ ")[:300], excerpt
        else:
            yield from (("".join(found), excerpt) for found in _QUOTED.findall(line))


class Mentions:
    def __init__(self, memories: Iterable[dict[str, Any]] = ()) -> None:
        self._quoted: dict[tuple[str, ...], list[tuple[list[str], Mention]]] = defaultdict(list)
        # A rule often names its command without quotes, so its words are searched as well.
        self._rules: list[Mention] = []
        prose: list[str] = []
        for memory in memories:
            # Corrections and procedures have warnings, and checks, of their own.
            is_special = "correction" in memory["tags"] or memory["text"].startswith(
                "Run it with `thyma proc"
            )
            if memory["type"] not in ("procedural", "note") or is_special:
                continue
            for quoted, excerpt in _commands_in(memory):
                self._add(quoted, _mention(memory, excerpt))
            if memory["type"] == "procedural":
                self._rules.append(_mention(memory, memory["text"]))
                words = _QUOTED.sub(" | ", memory["text"][:2000]).casefold().split()
                prose.append(f" {' '.join(word.rstrip('.,;:!)').lstrip('(') for word in words)} \n")
        self._prose = "".join(prose)
        self._ends = list(accumulate(map(len, prose)))

    def _add(self, quoted: str, mention: Mention) -> None:
        for command in re.split(r"&&|[|;]", quoted):
            literal_words = [word for word in command.split() if not _PLACEHOLDER.fullmatch(word)]
            term = term_words(" ".join(literal_words).removeprefix("sudo "))
            # A bare `git` or `make` would match too many commands.
            if (
                term
                and term[0] not in READ_ONLY_PROGRAMS
                and (len(term) > 1 or term[0] not in TOOLS)
            ):
                term[0] = term[0].rpartition("/")[2]
                self._quoted[tuple(operands_of(term)[:2])].append((term, mention))

    def of(self, call: Call, words: list[str]) -> Iterator[Mention]:
        operands = operands_of(words)
        for prefix in {tuple(operands[:1]), tuple(operands[:2])}:
            for term, mention in self._quoted.get(prefix, [])[-_MAX_COMPARED:]:
                if uses(call, words, term):
                    yield mention
        if len(words) > 1 and call.program not in READ_ONLY_PROGRAMS:
            yield from self._in_prose(f" {words[0]} {words[1].casefold()} ", words)

    def _in_prose(self, prefix: str, words: list[str]) -> Iterator[Mention]:
        position = len(self._prose)
        for _ in range(_MAX_COMPARED):
            if (position := self._prose.rfind(prefix, 0, position)) < 0:
                return
            # "git push --force" is not about every push, nor "npm run lint" about every script.
            following = self._prose[position + len(prefix) :][:100].split(" ")[0]
            is_part = following.startswith("-") or words[1] in ("run", "compose", "exec")
            if not is_part or following in map(str.casefold, words):
                yield self._rules[bisect_right(self._ends, position)]


def _mention(memory: dict[str, Any], excerpt: str) -> Mention:
    return Mention(
        memory["id"],
        shorten(excerpt[:1000], EXCERPT_LENGTH),
        memory["pinned"],
        memory["updated_at"],
        memory.get("loaded_with", []),
    )
