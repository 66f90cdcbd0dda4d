"""The sentences of a prompt that its writer typed, without pasted or relayed text."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

_MAX_SENTENCE_LENGTH = 1000
# Only this much of a long prompt's start and end is read.
_END_CHARACTERS = 10_000
# A prompt with more prose than this, or a longer paragraph, may well hold a pasted document.
_TYPED_CHARACTERS = 2000
_TYPED_LINES = 12

# Tools deliver these through the prompt hook, with a preamble and a footer of their own.
_RELAYED = re.compile(
    r"(?im)^[ \t]*<(?!user)[a-z]+(?:[-_][a-z]+)*[-_](?:message|notification|prompt)[\s>]"
    r"|\A\s*(?:\[system\b|This session is being continued from|Stop hook feedback)"
)
_BLOCK_START = re.compile(r"(?m)^[ \t]*(?:(```|~~~)|<(?!user_query)([a-zA-Z][\w-]{1,40})[\s>])")
_PASTED = re.compile(
    r"^(?:\s*(?:>|\$ |//|/\*|\[|\||\+ |@@|[\w./-]+:\d+|\d+:\d+|\d{4}-\d\d-\d\d|[│┃║╭╰┌└✖✗⚠])"
    r"|\t|    )"
    r"|\b(?:WARN(?:ING)?|ERR(?:OR)?|INFO|DEBUG|FATAL|DEPRECAT\w+|\w+Warning|\w+Error)\b"
    r"|(?i:^\s*(?:\S+ )?(?:warn|warning|error|hint|help|fatal|notice|deprecated)\b[^:]{0,20}:)"
    r"|^(?:npm|pnpm|yarn) (?:warn|error|notice)\b"
    # A chat message's heading.
    r"|^.{0,40}\b\d\d?:\d\d(?: ?[AP]M)?\W{0,2}$"
)
_INTRODUCES_QUOTE = re.compile(
    r"(?i)\b(?:says?|(?<!\bI )said|wrote|writes|reads|prints?|printed|output|logs?|message|errors?|"
    r"warning|comment|text|following|quote|translate|summari[sz]e|proofread|rewrite|reviewer|"
    r"add|append|write|put|(?:got|get|see|shows?) this)\b[^:.]{0,60}:(?:\s|$)"
)
# These introduce a list of rules. After any other colon, the next lines may be a quotation, or may
# apply only to what the introducing line describes.
_INTRODUCES_RULES = re.compile(r"(?i)\W*(?:\w+ )?(?:rules?|conventions?|remember|notes?):")
_ASKS_ABOUT_PASTE = re.compile(r"(?i)\b(?:this|these|say|mean)\b[^.]*\?$")
# How a brief for another agent starts.
_ASSIGNS_ROLE = re.compile(r"(?i)\s*(?:you are|you're|act as) (?:an?|the) ")
_QUOTED = re.compile(
    r"`([^`]{1,300})`|\"([^\"]{1,600})\"|“([^“”]{1,600})”"
    r"|(?<!\w)['\u2018]((?:[^'\u2018\u2019]|(?<=\w)['\u2019](?=\w)){1,600})['\u2019](?!\w)"
)
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)\s+")
_DECORATION = re.compile("[\u2600-\u27bf\ufe0f\U0001f300-\U0001faff]+|\\*\\*")
# The dots in `git add .` and `./...` do not end a sentence, so a look-alike replaces them.
_PATH_DOTS = re.compile(
    r"(?<=\./)\.{3}|(?:\b(?:add|checkout|restore|build|install|check|format)| -\w+) \.(?![\w/])"
)
_PATH_DOT = "\u2024"


class Sentence(NamedTuple):
    # Quoted text is replaced with «N», so that it can be a term but never an instruction.
    text: str
    # False beside pasted text, where it is unclear who wrote it.
    is_typed: bool


class Prose:
    def __init__(self, prompt: str) -> None:
        self._quotes: list[str] = []
        self.sentences = [] if _RELAYED.search(prompt) else list(self._read(prompt))

    def restore(self, text: str) -> str:
        """Puts the quoted text back, in backticks."""
        text = text.replace(_PATH_DOT, ".")
        return re.sub(r"«(\d+)»", lambda mark: f"`{self._quotes[int(mark[1])]}`", text)

    def _read(self, prompt: str) -> Iterator[Sentence]:
        text = _ends_of(_without_blocks(prompt)).replace("«", '"').replace("»", '"')
        groups = groupby(text.splitlines(), key=lambda line: bool(line.strip()))
        paragraphs = [list(lines) for has_text, lines in groups if has_text]
        has_paste = len(text) > _TYPED_CHARACTERS or any(map(_is_pasted, text.splitlines()))
        before = ""
        for number, lines in enumerate(paragraphs):
            is_typed = (
                (not has_paste or number in (0, len(paragraphs) - 1))
                and len(lines) <= _TYPED_LINES
                and not (_ASSIGNS_ROLE.match(text) or _ASKS_ABOUT_PASTE.search(before))
                and not _opens_a_block(before)
            )
            if not (before.endswith(":") and _INTRODUCES_QUOTE.search(before)):
                yield from self._paragraph(lines, is_typed)
            before = lines[-1].rstrip()[-120:]

    def _paragraph(self, lines: list[str], is_typed: bool) -> Iterator[Sentence]:
        pasted = [number for number, line in enumerate(lines) if _is_pasted(line)]
        for number, line in enumerate(lines):
            # Not every log line is recognisable, so lines between two pasted ones count as pasted.
            is_pasted = pasted and pasted[0] <= number <= pasted[-1]
            # A heading or a comment. The rules under a heading are still worth asking about.
            if is_pasted or line.lstrip().startswith("#"):
                is_typed = False
                continue
            for sentence in _SENTENCE_END.split(self._normalised(line)):
                introduction = _INTRODUCES_QUOTE.search(sentence)
                own = sentence[: introduction.end()] if introduction else sentence
                if len(own) <= _MAX_SENTENCE_LENGTH:
                    yield Sentence(own, is_typed)
                if introduction and sentence.endswith(":"):
                    return
                if introduction:
                    break
            is_typed = is_typed and not _opens_a_block(line.rstrip())

    def _normalised(self, line: str) -> str:
        line = _QUOTED.sub(self._replace_quote, line).replace("\u2019", "'")
        line = _DECORATION.sub(" ", re.sub("[\u2014\u2013]", " - ", line))
        line = _PATH_DOTS.sub(lambda found: found[0].replace(".", _PATH_DOT), line)
        line = re.sub(r" (?=[,.!?](?: |$))", "", " ".join(line.split()))
        # People often leave out this comma, which starts the clause that says what to use.
        line = re.sub(r"(?i)\b((?:instead of|rather than) \S+) use ", r"\1, use ", line)
        return re.sub(r"^(?:[-*•]|\d+[.)]) ", "", line)

    def _replace_quote(self, found: re.Match[str]) -> str:
        self._quotes.append(found[found.lastindex or 0].strip().replace("`", ""))
        return f"«{len(self._quotes) - 1}»"


def _is_pasted(line: str) -> bool:
    return bool(_PASTED.search(line[:300]))


def _opens_a_block(line: str) -> bool:
    return line.endswith(":") and not _INTRODUCES_RULES.fullmatch(line)


def _without_blocks(prompt: str) -> str:
    """Removes fenced code and tagged blocks. One that is never closed runs to the end."""
    kept, position = [], 0
    while start := _BLOCK_START.search(prompt, position):
        kept.append(prompt[position : start.start()])
        closing = start[1] or f"</{start[2]}>"
        if (end := prompt.find(closing, start.end())) < 0:
            return "\n\n".join(kept)
        position = end + len(closing)
    return "\n\n".join([*kept, prompt[position:]])


def _ends_of(text: str) -> str:
    """Around a huge paste, the writer's own words come first or last."""
    if len(text) <= 2 * _END_CHARACTERS:
        return text
    head, tail = text[:_END_CHARACTERS], text[-_END_CHARACTERS:]
    # Whole lines only, since half a sentence may say something else.
    return head.rpartition("\n")[0] + "\n\n" + tail.partition("\n")[2]
