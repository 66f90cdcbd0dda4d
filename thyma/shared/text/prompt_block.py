"""Fitting memories into a block of Markdown of a given size."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from thyma.shared.text.display import age, counted, one_line, shorten
from thyma.shared.text.scopes import Scope, label_of

DEFAULT_LIMIT = 5
DEFAULT_BUDGET = 6000
HEADING = "## What I know from past experience"
SECTIONS = {"Rules": ("procedural", "note"), "Facts": ("semantic",), "Experience": ("episodic",)}
PRECEDENCE = (
    "Where these disagree, this project's come first, then personal ones, then another project's."
)
# A shorter excerpt is of too little use, so an entry is dropped instead.
SHORTEST_EXCERPT = 200
# The minimum when only one entry is left: a few words and an ID are better than nothing.
SHORTEST_LONE_EXCERPT = 30


@dataclass(frozen=True, kw_only=True)
class Entry:
    id: str
    type: str
    headline: str
    updated_at: datetime
    # None if the reading agent wrote it.
    author: str | None
    pinned: bool
    # What else the reader should know of it, such as that a file it cites is gone.
    marks: Sequence[str] = ()
    personal: bool = False
    # The included project that it comes from.
    origin: str | None = None

    @property
    def scope(self) -> Scope:
        return Scope.of(personal=self.personal, origin=self.origin)

    def line(self, width: int) -> str:
        scope = label_of(personal=self.personal, origin=self.origin)
        source = scope or (self.author and f"by {self.author}")
        marks = (source, self.pinned and "pinned", *self.marks)
        label = ", ".join([self.id, age(self.updated_at), *(one_line(m) for m in marks if m)])
        # One line that starts with our label: stored text can never open a heading or an entry.
        if len(self.headline) <= width:
            return f"- [{label}] {self.headline}"
        excerpt = shorten(self.headline[: width + SHORTEST_EXCERPT], width)
        return f"- [{label}] {excerpt} (more: `thyma open {self.id}`)"


@dataclass(frozen=True, kw_only=True)
class Layout:
    heading: str = HEADING
    # Without sections, the entries keep their order.
    has_sections: bool = True
    # The command that finds what was left out.
    finder: str = "thyma recall"


BRIEFING = Layout()


def is_rule(memory_type: str) -> bool:
    return memory_type in SECTIONS["Rules"]


def headline_of(text: str, *, title: str | None, when: str | None) -> str:
    """A memory's text on one line. A note's title and trigger come first."""
    if not title:
        return one_line(text)
    # Drop a leading bullet, since the entry gets its own.
    text = text[2:] if text.startswith(("- ", "* ", "+ ")) and "\n" + text[:2] not in text else text
    # `tidy` derives a note's title and trigger from its first words, so do not repeat them.
    if when and (opens_with(when, title) or opens_with(text, title)):
        return one_line(text if opens_with(text, when) else f"{when}: {text}")
    trigger = f" ({when})" if when else ""
    return one_line(f"{title}{trigger}: {text}")


def opens_with(text: str, words: str) -> bool:
    """Whether `words` occur within the shortest excerpt of `text`."""
    opening = one_line(text[:SHORTEST_EXCERPT]).replace("**", "")
    return words.rstrip("…").lower() in opening.lower()


def fit(
    entries: Sequence[Entry], *, budget: int, left_out: int, layout: Layout = BRIEFING
) -> tuple[str, int]:
    """Cut the longest entries to excerpts, then drop from the end, until the block fits.

    Returns the block, and how many of the entries are in it.
    """

    def render(count: int, width: int) -> str:
        return _render(entries[:count], width, left_out + len(entries) - count, layout)

    count = len(entries)
    while count > 1 and len(render(count, SHORTEST_EXCERPT)) > budget:
        count -= 1
    widths = (budget, SHORTEST_EXCERPT, SHORTEST_LONE_EXCERPT)
    fitting = next((width for width in widths if len(render(count, width)) <= budget), None)
    if not count or fitting is None:
        return "", 0
    too_wide = budget + 1
    while too_wide - fitting > 1:
        width = (fitting + too_wide) // 2
        if len(render(count, width)) <= budget:
            fitting = width
        else:
            too_wide = width
    return render(count, fitting), count


def _render(entries: Sequence[Entry], width: int, omitted: int, layout: Layout) -> str:
    parts = [layout.heading]
    if len({entry.scope for entry in entries}) > 1:
        parts.append(PRECEDENCE)
        entries = sorted(entries, key=lambda entry: entry.scope)
    if layout.has_sections:
        for title, types in SECTIONS.items():
            if lines := [entry.line(width) for entry in entries if entry.type in types]:
                parts.append("\n".join([f"### {title}", *lines]))
    else:
        parts.append("\n".join(entry.line(width) for entry in entries))
    if omitted:
        more = counted(omitted, "more relevant memory", "more relevant memories")
        parts.append(f"{more} left out; `{layout.finder}` finds more.")
    return "\n\n".join(parts)
