"""Finding the memory that each entry of the files became, or the one that it rewords."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass

from memories.models import Memory
from memories.models.seeded import Seed

# The share of their words that two texts have in common if one rewords the other.
_SIMILAR_IN_ONE_FILE, _SIMILAR_ACROSS_FILES = 0.5, 0.75
# A word that more entries have than this says nothing about which one was reworded.
_MAX_ENTRIES_PER_WORD = 100


@dataclass(eq=False)
class Seeded:
    memory: Memory
    seed: Seed

    @property
    def is_edited(self) -> bool:
        return self.memory.content_hash != self.seed.hash or self.memory.private

    @property
    def branch(self) -> str:
        """The unmerged branch that alone has it, if any."""
        return str((self.memory.checkout or {}).get("branch", ""))

    def store_seed(self) -> Memory:
        self.memory.seed = self.seed.model_dump()
        return self.memory


_Identity = Callable[[Seeded], Hashable]
# In order: the same words and title, another heading, another file.
_IDENTITIES: tuple[_Identity, ...] = (
    lambda each: each.memory.content_hash if each.memory.is_live else id(each),
    lambda each: each.seed.hash,
    lambda each: (each.seed.key, *each.seed.files),
    lambda each: each.seed.key,
)


def match(entries: Sequence[Seeded], stored: Sequence[Seeded]) -> dict[Seeded, Seeded]:
    """The stored memory for each entry that has one. Of several, a live one wins."""
    matches: dict[Seeded, Seeded] = {}
    ranked = sorted(
        stored, key=lambda each: (each.memory.is_live, not each.seed.removed, each.memory.pk)
    )
    for identity in _IDENTITIES:
        taken = set(matches.values())
        free = defaultdict(list)
        for each in ranked:
            if each not in taken:
                free[identity(each)].append(each)
        for entry in entries:
            if entry not in matches and (candidates := free[identity(entry)]):
                matches[entry] = candidates.pop()
    return matches


def rewordings(gone: Sequence[Seeded], new: Sequence[Seeded]) -> dict[Seeded, Seeded]:
    """For each entry that left the files, the new one that took its place, if any."""
    pairs: dict[Seeded, Seeded] = {}
    taken = set()
    for _, old, successor in sorted(_similar(gone, new), key=lambda pair: -pair[0]):
        if old not in pairs and successor not in taken:
            pairs[old] = successor
            taken.add(successor)
    return pairs


def _similar(
    gone: Sequence[Seeded], new: Sequence[Seeded]
) -> Iterator[tuple[float, Seeded, Seeded]]:
    words = {each: set(re.findall(r"\w+", each.memory.body.casefold())) for each in (*gone, *new)}
    having = defaultdict(list)
    for each in new:
        for word in words[each]:
            having[word].append(each)
    for old in gone:
        telling = (
            word for word in sorted(words[old]) if len(having[word]) <= _MAX_ENTRIES_PER_WORD
        )
        for each, _ in Counter(each for word in telling for each in having[word]).most_common(10):
            share = 2 * len(words[old] & words[each]) / (len(words[old]) + len(words[each]))
            is_one_file = not set(old.seed.files).isdisjoint(each.seed.files)
            if share >= (_SIMILAR_IN_ONE_FILE if is_one_file else _SIMILAR_ACROSS_FILES):
                yield share, old, each
