"""Choose which entries move out of a memory file.

Long entries with a good trigger always move. While the file is still too full, increasingly coarse
passes move runs of entries, then whole sections. Standing rules, which apply to every task, move
last.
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

# A section moves whole if that frees at most this share of a limit more than is needed.
_SLACK = 0.03


@dataclass(frozen=True)
class _Pass:
    # The most entries or subsections, and characters, behind one pointer.
    members: int
    characters: int
    # Whether a group may absorb entries that are already chosen, and whether it may hold
    # subsections.
    regroups: bool = True
    takes_sections: bool = True
    # The share of a limit that a group must free, so that tiny groups do not each get a pointer.
    min_saving: float = 0
    # The same, under an undescriptive heading such as a date. Those are better moved together.
    min_unnamed_saving: float = 0.05


_PASSES = (
    _Pass(12, 8 * KIB, regroups=False, takes_sections=False, min_saving=0.025),
    _Pass(20, 16 * KIB, takes_sections=False, min_saving=0.01),
    _Pass(20, 32 * KIB),
    _Pass(200, NOTE_BYTES // 4, min_unnamed_saving=0),
    _Pass(NOTE_BYTES, NOTE_BYTES, min_unnamed_saving=0),
)


@dataclass
class _Section:
    """Entries `first` to `end`. The first is the heading, except in the root section."""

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
    # How much it saves against each limit.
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
            (entry, entry.reason_to_stay)
            for entry in self.entries
            if entry.block.start not in moved
            and (entry.is_long or entry.protection is Reason.SECRET)
            and entry.protection is not Reason.POINTER
        ]


def plan_moves(document: Document, limits: Sequence[Limit], refused: Collection[int] = ()) -> Plan:
    """`refused` holds the first lines of the entries that the server would not store exactly."""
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
        self._choose_good_triggers(sections[0])
        if not self._is_too_full() and not self._shrinks():
            return Plan([], self.entries)
        for takes_standing in (False, True):
            for pass_ in _PASSES:
                for level in range(6, -1, -1) if pass_.takes_sections else [None]:
                    peers = [s for s in sections if level in (None, s.level)]
                    self._run_pass(peers, pass_, takes_standing)
        # Again: fewer entries share a lead-in now, and a second `tidy` must find nothing to move.
        self._choose_good_triggers(sections[0])
        moves = [move for _, group in sorted(self.chosen.items()) for move in group.moves]
        return Plan([] if self._ends_further_over_limit() else moves, self.entries)

    def _choose_good_triggers(self, root: _Section) -> None:
        staying = {n: entry for n, entry in enumerate(self.entries) if n not in self.taken}
        for index in with_good_triggers(staying, self.document):
            self._choose(self._group(root, [range(index, index + 1)]))

    def _shrinks(self) -> bool:
        """Whether the file gets smaller. A few small moves may save less than the hint adds."""
        moves = [move for group in self.chosen.values() for move in group.moves]
        added = [*hint_lines(self.document), *(m.pointer(self.document, BLANK_ID) for m in moves)]
        removed = [move.original(self.document) for move in moves]
        return note_size("".join(added)) < note_size("".join(removed))

    def _ends_further_over_limit(self) -> bool:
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

    def _share_saved(self, group: _Group) -> float:
        """The share of the exceeded limits that a group frees."""
        return sum(
            gain / limit.maximum
            for gain, limit, excess in zip(group.gains, self.limits, self._excess(), strict=True)
            if excess > 0
        )

    def _suffices(self, group: _Group) -> bool:
        return all(gain >= excess for gain, excess in zip(group.gains, self._excess(), strict=True))

    def _run_pass(self, sections: list[_Section], pass_: _Pass, takes_standing: bool) -> None:
        """Take the largest groups first, and at the end the smallest one that is enough."""
        if not self._is_too_full():
            return
        groups = [
            self._group(section, members)
            for section in sections
            if section.level == 0 or section.first not in self.taken
            for members in self._runs(section, pass_, takes_standing)
        ]
        groups.sort(key=self._share_saved, reverse=True)
        for index, group in enumerate(groups):
            if self._suffices(group):
                enough = min(filter(self._suffices, groups[index:]), key=self._share_saved)
                self._choose(self._trimmed(enough))
            elif self._share_saved(group) > self._min_saving(group.section, pass_):
                self._choose(group)
            if not self._is_too_full():
                return

    def _min_saving(self, section: _Section, pass_: _Pass) -> float:
        is_named = section.level < 2 or is_descriptive(
            self.entries[section.first].block.title[:300]
        )
        return pass_.min_saving if is_named else pass_.min_unnamed_saving

    def _trimmed(self, group: _Group) -> _Group:
        """Keep only as many leading members as needed.

        Later entries tend to correct earlier ones.
        """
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
        # Check the joined text too: a secret may be detectable only across entries.
        texts = [f"{m.trigger}\n\n{m.title}\n\n{m.note(self.document)}" for m in group.moves]
        if not texts or any(storage_problem(text) for text in texts):
            return
        for index in group.span:
            self.chosen.pop(index, None)
        self.chosen[group.span.start] = group
        self.taken.update(group.span)
        self.used = [used - gain for used, gain in zip(self.used, group.gains, strict=True)]

    def _runs(self, section: _Section, pass_: _Pass, takes_standing: bool) -> Iterator[list[range]]:
        run: list[range] = []
        size = 0
        for member in self._members(section):
            entries = self.entries[member.start : member.stop]
            length = sum(len(entry.text) for entry in entries)
            may_move = not any(
                entry.protection
                or (entry.caution is Reason.STANDING and not takes_standing)
                or (entry.block.kind == "heading" and not pass_.takes_sections)
                for entry in entries
            ) and (pass_.regroups or member.start not in self.chosen)
            if not may_move or len(run) >= pass_.members or size + length > pass_.characters:
                yield from self._finished(run)
                run, size = [], 0
            if may_move:
                run.append(member)
                size += length
        yield from self._finished(run)

    def _finished(self, run: list[range]) -> Iterator[list[range]]:
        # A lead-in stays with its list, and a horizontal rule with what follows it.
        while run and run[-1].start not in self.chosen and self._introduces_next(run[-1]):
            run.pop()
        is_lone = len(run) == 1 and (
            run[0].start in self.chosen or self.entries[run[0].start].block.kind == "heading"
        )
        if run and not is_lone:
            yield run

    def _introduces_next(self, member: range) -> bool:
        entry = self.entries[member.start]
        if len(member) > 1 or member.stop == len(self.entries):
            return False
        introduces = entry.block.kind != "item" and self.entries[member.stop].block.kind == "item"
        return entry.block.kind == "rule" or (introduces and is_lead_in(entry.text))

    def _members(self, section: _Section) -> Iterator[range]:
        """Yield a section's entries and subsections. A group already chosen is one member."""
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
        standing = sum(entry.caution is Reason.STANDING for entry in entries)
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
    """The root section, which is the whole file, and then every other section."""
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
