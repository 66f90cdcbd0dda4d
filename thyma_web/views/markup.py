"""Stored text as HTML. Every function here escapes all that it is given."""

import difflib
import re
from collections.abc import Iterator, Sequence
from urllib.parse import urlsplit

from django.urls import reverse
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString
from markdown_it import MarkdownIt

from memories.models.memory import Content, Memory
from thyma.shared.text.display import printable
from thyma.shared.text.ids import MEMORY_ID
from thyma.shared.text.terms import STOP_WORDS, fold, stem

EXCERPT_LENGTH = 240
_BEFORE_MATCH = 60
_MAX_MARKED_WORDS = 20
# A diff costs the product of the two lengths. Past this, the whole span is shown as replaced.
_MAX_COMPARISONS = 250_000
_UNCHANGED_SHOWN = 160
# Code fences, horizontal rules, table separators, and heading and bullet markers.
_LAYOUT = re.compile(r"^ {0,12}(?:```\w*$|[|-][-|: ]{2,}$|(?:#{1,6}|[-*+]) )", re.MULTILINE)
_BOLD = re.compile(r"(?<![\w*/])\*\*(\w[^*\n]{0,200})\*\*(?![\w*/])")
_LINK = re.compile(r"(?<![\w\])])\[([^\[\]\n]{1,200})\]\([^()\s]{1,500}\)")
_CODE_SPAN = re.compile(r"(?<!`)`([^`\n]+)`(?!`)")


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:  # noqa: N802
        # No relative links: they would point into the dashboard.
        try:
            return urlsplit(url).scheme in ("http", "https", "mailto")
        except ValueError:
            return False


# No HTML, and no images, whose addresses the reader's browser would fetch.
_MARKDOWN = _Markdown("js-default").disable("image")


def markdown(text: str) -> SafeString:
    tokens = _MARKDOWN.parse(printable(text))
    for token in tokens:
        # The CSP forbids the inline style that aligns a table's cells.
        token.attrs.pop("style", None)
        if token.type in ("heading_open", "heading_close"):
            token.tag = f"h{min(int(token.tag[1]) + 1, 6)}"
        for child in token.children or ():
            if child.type == "link_open":
                child.attrSet("rel", "noopener noreferrer nofollow")
    return SafeString(_MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {}))


def prose(text: str) -> SafeString:
    """Plain text with `code` spans. Full Markdown would drop the underscores of `__init__`."""
    return SafeString(_CODE_SPAN.sub(r"<code>\1</code>", escape(printable(text))))


def with_memory_links(text: str) -> SafeString:
    """`prose`, in which each memory's ID links to its page."""

    def link(found: re.Match[str]) -> str:
        url = reverse("memory", args=[found[0].lower()])
        return format_html('<a class="id" href="{}">{}</a>', url, found[0])

    return SafeString(MEMORY_ID.sub(link, prose(text)))


def excerpt(memory: Memory | Content, words: Sequence[str] = ()) -> SafeString:
    """A memory on one line, cut around the first of `words` and with all of them marked."""
    wanted = _pattern(words)
    if memory.title:
        return format_html(
            '<b>{}</b> <span class="muted">{}</span>',
            _line(memory.title, wanted),
            _line(after_title(memory), wanted),
        )
    body = _line(memory.body, wanted)
    if memory.when:
        return format_html(
            '<span class="muted">When</span> {} <span class="muted">→</span> {}',
            _line(memory.when, wanted),
            body,
        )
    return body


def after_title(note: Memory | Content) -> str:
    """A note's body without Markdown, and without the title that `tidy` took from its start."""
    text = _LINK.sub(r"\1", _BOLD.sub(r"\1", _LAYOUT.sub("", note.body)))
    title = re.match(rf"\s*{re.escape(note.title.rstrip(':'))}[:,.]\s", text[:1000], re.IGNORECASE)
    return text[title.end() :] if title else text


def _pattern(words: Sequence[str]) -> re.Pattern[str] | None:
    typed = list(dict.fromkeys(fold(word).strip(".,?!\"'()`") or word for word in words))
    choices = set()
    for word in ([each for each in typed if each not in STOP_WORDS] or typed)[:_MAX_MARKED_WORDS]:
        if word.isascii() and word.isalpha():
            choices.add(rf"(?<![a-z]){word}" if len(word) < 3 else word)
            choices.add(rf"\b{stem(word)}(?:e?[sd]?|ing)\b")
        elif word:
            choices.add(re.escape(word))
    # Whole words first, so that the longest match wins.
    ordered = sorted(choices, key=lambda choice: (not choice.endswith(r"\b"), -len(choice)))
    return re.compile("|".join(ordered)) if ordered else None


def _folded(text: str) -> str:
    """Without case or accents, and of the same length, so that positions carry over."""
    if text.isascii():
        return text.lower()
    return text.translate({ord(letter): fold(letter)[:1] or letter for letter in set(text)})


def _line(text: str, wanted: re.Pattern[str] | None) -> SafeString:
    first = wanted.search(_folded(text)) if wanted else None
    start = 0
    if first and first.end() > EXCERPT_LENGTH - _BEFORE_MATCH:
        start = max(0, first.start() - _BEFORE_MATCH)
        start = max(start, text.find(" ", start, first.start()))
    end = start + EXCERPT_LENGTH
    before, after = "…" if start > 0 else "", "…" if end < len(text) else ""
    line = before + printable(" ".join(text[start:end].split())) + after
    pieces, position = [], 0
    for match in wanted.finditer(_folded(line)) if wanted else ():
        pieces += [escape(line[position : match.start()])]
        pieces += [format_html("<mark>{}</mark>", line[match.start() : match.end()])]
        position = match.end()
    marked = "".join([*pieces, escape(line[position:])])
    # A mark may straddle a backtick; only spans whose marks are whole become code.
    return SafeString(_CODE_SPAN.sub(_code_if_balanced, marked))


def _code_if_balanced(span: re.Match[str]) -> str:
    is_whole = re.fullmatch(r"(?:[^<]|<mark>[^<]*</mark>)*", span[1])
    return f"<code>{span[1]}</code>" if is_whole else span[0]


def difference(old: str, new: str) -> SafeString:
    """A word-level diff as HTML, with long unchanged spans shortened."""
    html = []
    for tag, text in _by_line(printable(old), printable(new)):
        if tag:
            html.append(f"<{tag}>{escape(text)}</{tag}>")
        elif len(text) > 3 * _UNCHANGED_SHOWN:
            html.append(escape(f"{text[:_UNCHANGED_SHOWN]} … {text[-_UNCHANGED_SHOWN:]}"))
        else:
            html.append(escape(text))
    return SafeString("".join(html))


def _by_line(old: str, new: str) -> Iterator[tuple[str, str]]:
    for removed, added in _aligned(old.splitlines(True), new.splitlines(True)):
        if removed == added:
            yield "", added
            continue
        for was, now in _aligned(*(re.findall(r"\w+|\W", text) for text in (removed, added))):
            if was == now:
                yield "", now
            else:
                yield from ((tag, text) for tag, text in (("del", was), ("ins", now)) if text)


def _aligned(old: list[str], new: list[str]) -> Iterator[tuple[str, str]]:
    """Aligned (old, new) spans, which are equal where nothing changed."""
    shortest = min(len(old), len(new))
    head = next((n for n in range(shortest) if old[n] != new[n]), shortest)
    tail = next((n for n in range(shortest - head) if old[-1 - n] != new[-1 - n]), shortest - head)
    before, after = "".join(old[:head]), "".join(old[len(old) - tail :])
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    yield before, before
    if len(old) * len(new) > _MAX_COMPARISONS:
        yield "".join(old), "".join(new)
    else:
        matcher = difflib.SequenceMatcher(str.isspace, old, new)
        for _, old_start, old_end, new_start, new_end in matcher.get_opcodes():
            yield "".join(old[old_start:old_end]), "".join(new[new_start:new_end])
    yield after, after
