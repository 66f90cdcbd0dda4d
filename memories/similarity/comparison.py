"""Whether two texts say the same, disagree, or speak of different things. Pure.

Likeness finds candidates but cannot tell these apart, since changing one number changes little.
So the texts are aligned, and the decision rests on what differs.
"""

from collections.abc import Callable, Set
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal

from memories.similarity.claims import Claim, claim_of, is_value, roots, stems

Relation = Literal["duplicate", "conflict"]
# `claim_of`, or a cached one where the same texts are compared again and again.
ClaimParser = Callable[[str], Claim]

MIN_SIMILARITY = 0.45
# Likeness plus half the share of words in common: less of one calls for more of the other.
_SAME_SUBJECT = 0.85
# Two texts have one frame when this share of their words lines up.
_SAME_FRAME = 0.5
# Longer texts make many claims, and no single difference settles anything.
_LONGEST_CLAIM = 600
_MAX_LINES = 4
_SAME_LONG_TEXT = 0.75
# For each telling word past those of one claim, this much more of two texts must be in common.
_ONE_CLAIM = 7
_SHARE_PER_WORD = 0.07

# How many words of its own the plainer of two texts may have, and the two together.
_OWN_IN_A_CONFLICT = (1, 4)
# Another figure is stronger evidence than another word, so it allows for more rewording.
_OWN_BESIDE_A_FIGURE = (2, 6)
_OWN_IN_A_DUPLICATE = 3

_CHANGES = stems("moved switched replaced migrated renamed raised lowered anymore")
# A thing has one owner, so another subject is a contradiction.
_EXCLUSIVE_VERBS = stems("own lead manage maintain")
# To do this to one thing is no reason not to do it to another.
_ADDING_VERBS = stems("add include check verify validate review document consider handle")


@dataclass(frozen=True)
class _Swap:
    """A place where each text has a word of its own."""

    at: int
    taken: set[str]
    given: set[str]


def compare(
    older: str, newer: str, likeness: float | None, read: ClaimParser = claim_of
) -> Relation | None:
    """`likeness` comes from the embedding model; without one, shared words stand in."""
    if any(len(text) > _LONGEST_CLAIM or text.count("\n") > _MAX_LINES for text in (older, newer)):
        shared = _overlap(set(older.lower().split()), set(newer.lower().split()))
        return "duplicate" if shared >= _SAME_LONG_TEXT else None
    heading = _common_heading(older, newer)
    one, other = read(older.removeprefix(heading)), read(newer.removeprefix(heading))
    if one.label and other.label and one.label != other.label:
        return None
    if not _same_subject(one, other, likeness, bool(heading)):
        return None
    swaps = _swaps(one, other)
    if _about_different_things(one, other, swaps):
        return None
    if swaps or _disagree(one, other):
        return None if _can_both_hold(one, other, swaps) else "conflict"
    # A wrong "duplicate" costs most, since a plan then keeps the fuller text and not the newer.
    is_repeat = one.negated == other.negated and _own_words(one, other)[0] <= _OWN_IN_A_DUPLICATE
    return "duplicate" if is_repeat else None


def differ_only_in_threshold(one: str, other: str, read: ClaimParser = claim_of) -> bool:
    """Whether two conditions are the same but for a threshold, as "over $500" and "over $750"."""
    first, second = read(one[:_LONGEST_CLAIM]), read(other[:_LONGEST_CLAIM])
    return (
        len(first.limits) == 1
        and (first.limits, first.negated) == (second.limits, second.negated)
        and _other_amount(first, second)
        and not any(_own_words(first, second))
    )


def same_action(one: str, other: str, read: ClaimParser = claim_of) -> bool:
    first, second = read(one[:_LONGEST_CLAIM]), read(other[:_LONGEST_CLAIM])
    return first.negated == second.negated and not _each_has_its_own(first.terms, second.terms)


def same_situation(one: str, other: str, read: ClaimParser = claim_of) -> bool:
    """Whether two rules' conditions could be the same one. Rules for two cases never disagree."""
    first, second = read(one[:_LONGEST_CLAIM]), read(other[:_LONGEST_CLAIM])
    return not (
        first.negated != second.negated
        or _each_has_its_own(first.figures, second.figures)
        or _swaps(first, second)
    )


def _common_heading(older: str, newer: str) -> str:
    heading, colon, rest = older.partition(": ")
    # In "Python version: 3.12", what stands before the colon is the subject itself.
    return heading + colon if newer.startswith(heading + colon) and rest.count(" ") > 2 else ""


def _same_subject(one: Claim, other: Claim, likeness: float | None, same_heading: bool) -> bool:
    # A heading that both have makes them look more alike than they are.
    if likeness is None or same_heading:
        likeness = _overlap(one.content, other.content)
    fewer, more = sorted((one.roots, other.roots), key=len)
    shared = len(fewer & more) / (len(fewer) or 1)
    # The more a text says, the more it can share with another that only has the same topic.
    needed = min((len(more) - _ONE_CLAIM) * _SHARE_PER_WORD, _SAME_LONG_TEXT)
    if _overlap(fewer, more) < needed and not fewer <= more:
        return False
    # In a short text a new name outweighs the rest, though all up to the verb is the same.
    opening = one.words[: one.verb_at + 2]
    same_opening = one.verb_at > 0 and opening == other.words[: len(opening)]
    return likeness >= MIN_SIMILARITY and (same_opening or likeness + shared / 2 >= _SAME_SUBJECT)


def _overlap(one: set[str], other: set[str]) -> float:
    return 2 * len(one & other) / (len(one) + len(other) or 1)


def _swaps(one: Claim, other: Claim) -> list[_Swap]:
    """Empty unless the two have one frame: in a rewording, other words prove nothing."""
    alignment = SequenceMatcher(None, one.words, other.words, autojunk=False)
    if alignment.ratio() < _SAME_FRAME:
        return []
    swaps = [
        _Swap(at, one.content & {*one.words[at:end]}, other.content & {*other.words[start:stop]})
        for kind, at, end, start, stop in alignment.get_opcodes()
        if kind == "replace"
    ]
    if _same_duration(one, other):
        swaps = [swap for swap in swaps if not any(map(is_value, swap.taken))]
    return [swap for swap in swaps if _each_has_its_own(swap.taken, swap.given)]


def _about_different_things(one: Claim, other: Claim, swaps: list[_Swap]) -> bool:
    if _each_has_its_own(one.heading & one.content, other.heading & other.content):
        return True
    new = [swap for swap in swaps if swap.taken - other.content and swap.given - one.content]
    # A number before the verb, such as a year, is part of the subject's name.
    names = [s for s in new if s.at < one.verb_at or not all(map(is_value, s.taken | s.given))]
    if not names:
        return False
    # Another name with another value is a fact about something else.
    if len(new) > 1 or one.negated != other.negated:
        return True
    predicate = one.words[one.verb_at :]
    exclusive = predicate[0] in _EXCLUSIVE_VERBS or predicate[:2] == ["is", "the"]
    only_a_value = all(map(is_value, names[0].taken | names[0].given))
    return names[0].at < one.verb_at and not exclusive and not only_a_value


def _disagree(one: Claim, other: Claim) -> bool:
    (earlier, later), (other_earlier, other_later) = one.sequence, other.sequence
    return (
        _denies(one, other)
        or _denies(other, one)
        or _other_amount(one, other)
        or _each_has_its_own(one.limits, other.limits)
        or bool(one.names - other.terms and other.names - one.terms)
        or bool(_CHANGES & (other.terms - one.terms) and one.content - other.content)
        or bool(earlier & other_later and later & other_earlier and not earlier & other_earlier)
    )


def _denies(one: Claim, other: Claim) -> bool:
    """Whether one says no to what the other says, and not to something beside it."""
    affirmed = roots(other.content - other.denied - other.rejected)
    # "X is faster than Y" names Y without choosing it over X.
    chooses_otherwise = one.roots - other.roots or other.rejected & one.content
    if one.rejected and roots(one.rejected) <= affirmed and chooses_otherwise:
        return True
    denied = roots(one.denied & one.content)
    return 2 * len(denied & affirmed) > len(denied)


def _can_both_hold(one: Claim, other: Claim, swaps: list[_Swap]) -> bool:
    """Texts that differ in one point contradict. Those that differ all over stand side by side."""
    fewer, more = _own_words(one, other)
    if _other_amount(one, other):
        most, most_together = _OWN_BESIDE_A_FIGURE
        # "At least 8" and "at most 64" are the two ends of one range.
        if _each_has_its_own(one.limits, other.limits):
            return True
    else:
        most, most_together = _OWN_IN_A_CONFLICT
    if fewer > most or fewer + more > most_together:
        return True
    if _denies(one, other) or _denies(other, one):
        return False
    if not fewer:
        return one.negated != other.negated and not _other_amount(one, other)
    opening = next((word for word in one.words if word in one.content), "")
    return (
        # To forbid or to add one thing says nothing of another.
        one.negated
        or other.negated
        or (opening in _ADDING_VERBS and opening in other.content)
        # With no verb to go by, a text is about what it opens with.
        or (not one.verb_at and any(swap.at == 0 for swap in swaps))
    )


def _own_words(one: Claim, other: Claim) -> list[float]:
    """How many words, other than values, each has that the other lacks. The fewer first."""
    own = (
        roots(word for word in claim.content if not is_value(word)) - rival.roots
        for claim, rival in ((one, other), (other, one))
    )
    # In a script without spaces each character is a token, and a word has two or three.
    return sorted(sum(1 if len(word) > 1 else 0.4 for word in words) for words in own)


def _other_amount(one: Claim, other: Claim) -> bool:
    return not _same_duration(one, other) and (
        _each_has_its_own(one.figures, other.figures) or _each_has_its_own(one.times, other.times)
    )


def _same_duration(one: Claim, other: Claim) -> bool:
    """As in "14 days" and "two weeks", where that is all that either counts."""
    return len(one.figures) == len(other.figures) == len(one.durations & other.durations) == 1


def _each_has_its_own(one: Set[object], other: Set[object]) -> bool:
    return bool(one - other and other - one)
