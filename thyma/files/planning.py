"""Choose what leaves a memory file.

Long entries with a good trigger always go. While the file is still too full, ever coarser passes
move runs of entries and then of whole sections, and only after all of those, standing rules.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile

from thyma.files.document import Document, is_lead_in
from thyma.files.entries import Entry, read_entries, with_good_triggers
from thyma.files.limits import Limit
from thyma.files.moves import Move, hint_lines, note_size, split_to_fit
from thyma.files.pointers import BLANK_ID
from thyma.files.protection import Reason, storage_problem
from thyma.files.subjects import is_descriptive
from thyma.files.triggers import TriggerWriter, Wording
from thyma.shared.text.limits import KIB, NOTE_BYTES

# A section moves whole, not in part, if that frees at most this much more of a limit than needed.
_SLACK = 0.03


@dataclass(frozen=True)
class _Pass:
    # The most entries or subsections, and characters, behind one pointer.
    members: int
    characters: int
    # Whether it may take in entries that already have a pointer of their own, and subsections.
    regroups: bool = True
    takes_sections: bool = True
    # The share of a limit that a group must free, so that scraps do not each get a pointer.
    least_relief: float = 0
    # The same under a heading that says nothing, such as a date: those are better moved together.
    least_unnamed_relief: float = 0.05


_PASSES = (
    _Pass(12, 8 * KIB, regroups=False, takes_sections=False, least_relief=0.025),
    _Pass(20, 16 * KIB, takes_sections=False, least_relief=0.01),
    _Pass(20, 32 * KIB),
    _Pass(200, NOTE_BYTES // 4, least_unnamed_relief=0),
    _Pass(NOTE_BYTES, NOTE_BYTES, least_unnamed_relief=0),
)


@dataclass
class _Section:
    """Entries `first` to `end`. The first is its heading, except in the file as a whole."""

    first: int
    end: int
    level: int
    subsections: list["_Section"] = field(default_factory=list)

    @property
    def body(self) -> range:
        return range(self.first + (self.level > 0), self.end)


@dataclass(frozen=True)
class _Group:
    """Neighbouring members of one section, each a range of entries, and their pointers."""

    section: _Section
    members: Sequence[range]
    moves: list[Move]
    # What it frees of each limit.
    gains: list[int]

    @property
    def span(self) -> range:
        return range(self.members[0].start, self.members[-1].stop)


@dataclass(frozen=True)
class Plan:
    moves: list[Move]
    entries: list[Entry]

    def left(self) -> list[tuple[Entry, Reason]]:
        """The long entries that stay, and any that hold a secret."""
        moved = {line for move in self.moves for line in range(move.start, move.end)}
        return [
            (entry, entry.why_it_stays)
            for entry in self.entries
            if entry.block.start not in moved
            and (entry.is_long or entry.protection is Reason.SECRET)
            and entry.protection is not Reason.POINTER
        ]


def plan_moves(document: Document, limits: Sequence[Limit], refused: Collection[int] = ()) -> Plan:
    """`refused` are the lines that the server would not keep exactly."""
    return _Planner(document, limits, refused).plan()


class _Planner:
    def __init__(self, document: Document, limits: Sequence[Limit], refused: Collection[int]):
        self.document, self.limits = document, limits
        self.writer = TriggerWriter(document)
        self.entries = [
            replace(entry, protection=Reason.UNSTORABLE) if entry.block.start in refused else entry
            for entry in read_entries(document, self.writer)
        ]
        self.sizes = [each.running_sizes(document) for each in limits]
        self.hint = self._measure(hint_lines(document))
        self.used = [sizes[-1] for sizes in self.sizes]
        # The groups chosen so far, by their first entry.
        self.chosen: dict[int, _Group] = {}
        self.taken: set[int] = set()

    def plan(self) -> Plan:
        sections = _outline(self.entries)
        self._take_well_triggered(sections[0])
        if not self._is_too_full() and not self._shrinks():
            return Plan([], self.entries)
        for takes_standing in (False, True):
            for each in _PASSES:
                for level in range(6, -1, -1) if each.takes_sections else [None]:
                    peers = [s for s in sections if level in (None, s.level)]
                    self._relieve(peers, each, takes_standing)
        # Fewer entries share a lead-in now, and a second run must find nothing to do.
        self._take_well_triggered(sections[0])
        moves = [move for _, group in sorted(self.chosen.items()) for move in group.moves]
        return Plan([] if self._does_harm() else moves, self.entries)

    def _take_well_triggered(self, root: _Section) -> None:
        staying = {n: entry for n, entry in enumerate(self.entries) if n not in self.taken}
        for index in with_good_triggers(staying, self.document):
            self._choose(self._group(root, [range(index, index + 1)]))

    def _shrinks(self) -> bool:
        """The hint takes room too, which a few small moves may not win back."""
        moves = [move for group in self.chosen.values() for move in group.moves]
        added = [*hint_lines(self.document), *(m.pointer(self.document, BLANK_ID) for m in moves)]
        removed = [move.original(self.document) for move in moves]
        return note_size("".join(added)) < note_size("".join(removed))

    def _does_harm(self) -> bool:
        """Whether a file that cannot get under a limit would end further over it."""
        return any(
            used + hint > max(limit.maximum - limit.shared, sizes[-1])
            for limit, used, hint, sizes in zip(
                self.limits, self.used, self.hint, self.sizes, strict=True
            )
        )

    def _excess(self) -> list[int]:
        excess = [used - limit.target for used, limit in zip(self.used, self.limits, strict=True)]
        if self.chosen or any(each > 0 for each in excess):
            return [each + hint for each, hint in zip(excess, self.hint, strict=True)]
        return excess

    def _is_too_full(self) -> bool:
        return any(each > 0 for each in self._excess())

    def _relief(self, group: _Group) -> float:
        """What a group frees of the limits that are exceeded, as a share of them."""
        return sum(
            gain / limit.maximum
            for gain, limit, excess in zip(group.gains, self.limits, self._excess(), strict=True)
            if excess > 0
        )

    def _suffices(self, group: _Group) -> bool:
        return all(gain >= excess for gain, excess in zip(group.gains, self._excess(), strict=True))

    def _relieve(self, sections: list[_Section], each: _Pass, takes_standing: bool) -> None:
        """Take the largest groups first, and at the end the smallest one that is enough."""
        if not self._is_too_full():
            return
        groups = [
            self._group(section, members)
            for section in sections
            if section.level == 0 or section.first not in self.taken
            for members in self._runs(section, each, takes_standing)
        ]
        groups.sort(key=self._relief, reverse=True)
        for index, group in enumerate(groups):
            if self._suffices(group):
                enough = min(filter(self._suffices, groups[index:]), key=self._relief)
                self._choose(self._trimmed(enough))
            elif self._relief(group) > self._least_relief(group.section, each):
                self._choose(group)
            if not self._is_too_full():
                return

    def _least_relief(self, section: _Section, each: _Pass) -> float:
        is_named = section.level < 2 or is_descriptive(
            self.entries[section.first].block.title[:300]
        )
        return each.least_relief if is_named else each.least_unnamed_relief

    def _trimmed(self, group: _Group) -> _Group:
        """Its earliest members that are enough: later entries tend to correct earlier ones."""
        spare = zip(group.gains, self._excess(), self.limits, strict=True)
        is_close = all(gain - over <= _SLACK * lim.maximum for gain, over, lim in spare if over > 0)
        if is_close and group.span == group.section.body:
            return group
        low, high, best = 1, len(group.members), group
        while low < high:
            middle = (low + high) // 2
            shorter = self._group(group.section, group.members[:middle])
            if self._suffices(shorter):
                high, best = middle, shorter
            else:
                low = middle + 1
        return best

    def _choose(self, group: _Group) -> None:
        # Each entry can be stored, but a secret may also show only when they are read together.
        texts = [f"{m.trigger}\n\n{m.title}\n\n{m.note(self.document)}" for m in group.moves]
        if not texts or any(storage_problem(text) for text in texts):
            return
        for index in group.span:
            self.chosen.pop(index, None)
        self.chosen[group.span.start] = group
        self.taken.update(group.span)
        self.used = [used - gain for used, gain in zip(self.used, group.gains, strict=True)]

    def _runs(self, section: _Section, each: _Pass, takes_standing: bool) -> Iterator[list[range]]:
        run: list[range] = []
        size = 0
        for member in self._members(section):
            entries = self.entries[member.start : member.stop]
            length = sum(len(entry.text) for entry in entries)
            may_move = not any(
                entry.protection
                or (entry.reluctance is Reason.STANDING and not takes_standing)
                or (entry.block.kind == "heading" and not each.takes_sections)
                for entry in entries
            ) and (each.regroups or member.start not in self.chosen)
            if not may_move or len(run) >= each.members or size + length > each.characters:
                yield from self._finished(run)
                run, size = [], 0
            if may_move:
                run.append(member)
                size += length
        yield from self._finished(run)

    def _finished(self, run: list[range]) -> Iterator[list[range]]:
        # A lead-in stays with the list that it introduces, and a ruled line with what follows.
        while run and run[-1].start not in self.chosen and self._leads_on(run[-1]):
            run.pop()
        is_lone = len(run) == 1 and (
            run[0].start in self.chosen or self.entries[run[0].start].block.kind == "heading"
        )
        if run and not is_lone:
            yield run

    def _leads_on(self, member: range) -> bool:
        entry = self.entries[member.start]
        if len(member) > 1 or member.stop == len(self.entries):
            return False
        introduces = entry.block.kind != "item" and self.entries[member.stop].block.kind == "item"
        return entry.block.kind == "rule" or (introduces and is_lead_in(entry.text))

    def _members(self, section: _Section) -> Iterator[range]:
        """A section's own entries and its subsections; what already moves together is one."""
        ends = {subsection.first: subsection.end for subsection in section.subsections}
        index = section.body.start
        while index < section.end:
            end = ends.get(index, index + 1)
            if index in self.chosen:
                end = max(end, self.chosen[index].span.stop)
            yield range(index, end)
            index = end

    def _group(self, section: _Section, members: Sequence[range]) -> _Group:
        span = range(members[0].start, members[-1].stop)
        first, last = self.entries[span.start], self.entries[span.stop - 1]
        if len(span) == 1:
            move = first.move(first.wording or self._wording(section, span))
        else:
            wording = self._wording(section, span)
            move = Move(first.block.start, last.block.end, wording.trigger, wording.title)
        moves = split_to_fit(move, self.document)
        absorbed = [move for i in span if i in self.chosen for move in self.chosen[i].moves]
        gains = zip(self._saving(moves), self._saving(absorbed), strict=True)
        return _Group(section, members, moves, [new - old for new, old in gains])

    def _wording(self, section: _Section, span: range) -> Wording:
        entries = self.entries[span.start : span.stop]
        levels = [entry.block.level for entry in entries if entry.block.level]
        top = min(levels, default=0)
        texts = [entry.text for entry in takewhile(lambda entry: not entry.block.level, entries)]
        texts += [f"# {entry.block.title}" for entry in entries if entry.block.level == top > 0]
        standing = sum(entry.reluctance is Reason.STANDING for entry in entries)
        return self.writer.for_group(
            entries[0].block.headings,
            texts,
            is_whole=span == section.body,
            is_standing=standing * 2 > len(entries),
        )

    def _saving(self, moves: list[Move]) -> list[int]:
        pointers = self._measure([move.pointer(self.document, BLANK_ID) for move in moves])
        return [
            sum(sizes[move.end] - sizes[move.start] for move in moves) - pointer
            for sizes, pointer in zip(self.sizes, pointers, strict=True)
        ]

    def _measure(self, lines: list[str]) -> list[int]:
        encoding = self.document.file.encoding
        return [sum(limit.size(line, encoding) for line in lines) for limit in self.limits]


def _outline(entries: list[Entry]) -> list[_Section]:
    """The file as a whole, then every section."""
    sections = [_Section(0, len(entries), 0)]
    above = sections[:]
    for index, entry in enumerate(entries):
        if level := entry.block.level:
            while above[-1].level >= level:
                above.pop().end = index
            section = _Section(index, len(entries), level)
            above[-1].subsections.append(section)
            above.append(section)
            sections.append(section)
    return sections
