"""Find the blocks that other tools write into a memory file, and later rewrite."""

import re
from collections.abc import Iterator
from itertools import accumulate, chain

from markdown_it.common.html_blocks import block_names

from thyma.files.document import CODE_SPAN, Document

_TAG = re.compile(r"<(/?)([A-Za-z][\w:.-]{0,99}+)(?:\s[^<>\n]{0,500}+)?(?<!/)>")
TAG_LINE = re.compile(rf"^[ \t]*+{_TAG.pattern}[ \t]*+$", re.MULTILINE)
_COMMENT = re.compile(
    r"<!--((?:(?!-->|<!--).){0,300}+)(?:-->|$)"
    r"|^\[(?://|comment)\]: *+(?:#|<>) *+(.{0,300})"  # A link definition used as a comment.
    r"|^\{/\*(.{0,300})"  # MDX
    r"|^(?:#++|//) *+((?:>>>|<<<).{0,300})"  # As in a shell profile.
)
# Such as `# BEGIN tool` or `=== tool END ===`.
_BANNER = re.compile(r"(?:#|//|==|--|\[).{0,100}?(?<![A-Za-z])(?:BEGIN|START|END)(?![A-Za-z])")
_CERTAIN_START = re.compile(r"^>>>|START|BEGIN|[:_-](?:start|begin)|(?:start|begin):")
_OPENS, _CLOSES = {"start", "begin"}, {"end", "stop"}


def managed_lines(document: Document) -> list[bool]:
    """For each line, whether it lies between a tool's start and end markers."""
    lines = [CODE_SPAN.sub("code", line).strip() for line in document.prose]
    changes = [0] * (len(lines) + 1)
    for start, end in chain(_between_markers(lines), _between_tags(lines)):
        changes[start] += 1
        changes[end] -= 1
    return [depth > 0 for depth in accumulate(changes[:-1])]


def _between_markers(lines: list[str]) -> Iterator[tuple[int, int]]:
    """Markers pair up by their first word: `GSD:stack-start source:…` with `GSD:stack-end`."""
    opened: dict[str, list[tuple[int, bool]]] = {}
    last_plain: dict[str, int] = {}
    for number, marker, is_comment in _markers(lines):
        words = re.findall(r"[^\W_]+", marker.lower())[:6]
        name = next((word for word in words if word not in _OPENS | _CLOSES), "")
        opens = marker.startswith(">>>") or bool(_OPENS & set(words))
        if marker.startswith(("/", "<<<")) or (_CLOSES & set(words) and not opens):
            if opened.get(name):
                yield opened[name].pop()[0], number + 1
            elif name in last_plain:
                yield last_plain.pop(name), number + 1
        elif opens:
            is_certain = is_comment and bool(_CERTAIN_START.search(marker))
            opened.setdefault(name, []).append((number, is_certain))
        else:
            last_plain[name] = number
    # A block without an end marker is taken to run to the end of the file.
    for starts in opened.values():
        yield from ((start, len(lines)) for start, is_certain in starts if is_certain)


def _markers(lines: list[str]) -> Iterator[tuple[int, str, bool]]:
    """Yield each marker's line number, its text, and whether it is a comment."""
    for number, line in enumerate(lines):
        comments = ["".join(groups).strip() for groups in _COMMENT.findall(line)]
        yield from ((number, comment, True) for comment in comments)
        if not comments and _BANNER.match(line):
            yield number, line.lstrip("/"), False


def _between_tags(lines: list[str]) -> Iterator[tuple[int, int]]:
    """Any element may be a tool's, except HTML's own block elements such as `<details>`."""
    opened: dict[str, list[int]] = {}
    for number, whole in enumerate(lines):
        line = whole.removeprefix("<!--").removesuffix("-->").strip()
        for tag in _TAG.finditer(line):
            name = tag[2].lower()
            if tag[1] and opened.get(name):
                yield opened[name].pop(), number + 1
            elif not tag[1] and name not in block_names and _is_at_line_edge(tag):
                opened.setdefault(name, []).append(number)
    # An unclosed tag starts a block only if it is alone on its line and has -, _ or : in its name.
    for name, starts in opened.items():
        if re.search("[-_:]", name):
            yield from ((n, len(lines)) for n in starts if TAG_LINE.match(lines[n]))


def _is_at_line_edge(tag: re.Match[str]) -> bool:
    return tag.start() == 0 or tag.end() == len(tag.string)
