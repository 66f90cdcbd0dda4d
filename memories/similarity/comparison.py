"""Classifying two texts as duplicates, conflicting or unrelated. No database access.

Embedding similarity finds candidates but cannot classify them, since changing one number barely
changes it. So the texts are aligned word by word, and the differences decide.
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
# The minimum for similarity plus half the share of common words.
_SAME_SUBJECT = 0.85
# Two texts have the same sentence structure if this share of their words aligns.
_SAME_STRUCTURE = 0.5
# Longer texts make many claims, and no single difference settles anything.
_MAX_CLAIM_LENGTH = 600
_MAX_LINES = 4
_SAME_LONG_TEXT = 0.75
# For each content word beyond the length of one claim, the required overlap grows by this much.
_ONE_CLAIM = 7
_SHARE_PER_WORD = 0.07

# Limits on unshared words: in the text that has fewer of them, and in both together.
_UNSHARED_IN_CONFLICT = (1, 4)
# A different number is stronger evidence than a different word, so it allows more rewording.
_UNSHARED_IN_NUMBER_CONFLICT = (2, 6)
_UNSHARED_IN_DUPLICATE = 3

_CHANGES = stems("moved switched replaced migrated renamed raised lowered anymore")
# A thing has one owner, so a different subject is a contradiction.
_EXCLUSIVE_VERBS = stems("own lead manage maintain")
# Doing these to one thing does not rule out doing them to another.
_ADDING_VERBS = stems("add include check verify validate review document consider handle")


@dataclass(frozen=True)
class _Swap:
    """A position at which the aligned texts have different words."""

    at: int
    old_words: set[str]
    new_words: set[str]


def compare(
    older: str, newer: str, similarity: float | None, parse: ClaimParser = claim_of
) -> Relation | None:
    """`similarity` comes from the embedding model. If it is None, word overlap is used."""
    if any(
        len(text) > _MAX_CLAIM_LENGTH or text.count("\n") > _MAX_LINES for text in (older, newer)
    ):
        shared = _overlap(set(older.lower().split()), set(newer.lower().split()))
        return "duplicate" if shared >= _SAME_LONG_TEXT else None
    heading = _common_heading(older, newer)
    one, other = parse(older.removeprefix(heading)), parse(newer.removeprefix(heading))
    if one.label and other.label and one.label != other.label:
        return None
    if not _same_subject(one, other, similarity, bool(heading)):
        return None
    swaps = _swaps(one, other)
    if _about_different_things(one, other, swaps):
        return None
    if swaps or _disagree(one, other):
        return None if _can_both_hold(one, other, swaps) else "conflict"
    # A false "duplicate" is the worst error: a plan then keeps the fuller text, not the newer one.
    is_repeat = (
        one.negated == other.negated and _unshared_counts(one, other)[0] <= _UNSHARED_IN_DUPLICATE
    )
    return "duplicate" if is_repeat else None


def differ_only_in_threshold(one: str, other: str, parse: ClaimParser = claim_of) -> bool:
    """Whether two conditions are the same but for a threshold, as "over $500" and "over $750"."""
    first, second = parse(one[:_MAX_CLAIM_LENGTH]), parse(other[:_MAX_CLAIM_LENGTH])
    return (
        len(first.limits) == 1
        and (first.limits, first.negated) == (second.limits, second.negated)
        and _amounts_differ(first, second)
        and not any(_unshared_counts(first, second))
    )


def same_action(one: str, other: str, parse: ClaimParser = claim_of) -> bool:
    first, second = parse(one[:_MAX_CLAIM_LENGTH]), parse(other[:_MAX_CLAIM_LENGTH])
    return first.negated == second.negated and not _neither_is_subset(first.terms, second.terms)


def same_situation(one: str, other: str, parse: ClaimParser = claim_of) -> bool:
    """Whether two rules' conditions could be the same. Rules for different cases never conflict."""
    first, second = parse(one[:_MAX_CLAIM_LENGTH]), parse(other[:_MAX_CLAIM_LENGTH])
    return not (
        first.negated != second.negated
        or _neither_is_subset(first.figures, second.figures)
        or _swaps(first, second)
    )


def _common_heading(older: str, newer: str) -> str:
    heading, colon, rest = older.partition(": ")
    # In "Python version: 3.12", what stands before the colon is the subject itself.
    return heading + colon if newer.startswith(heading + colon) and rest.count(" ") > 2 else ""


def _same_subject(one: Claim, other: Claim, similarity: float | None, same_heading: bool) -> bool:
    # A shared heading inflates the embedding similarity.
    if similarity is None or same_heading:
        similarity = _overlap(one.content, other.content)
    fewer, more = sorted((one.roots, other.roots), key=len)
    shared = len(fewer & more) / (len(fewer) or 1)
    # Longer texts on one topic share more words by chance, so they need more overlap.
    needed = min((len(more) - _ONE_CLAIM) * _SHARE_PER_WORD, _SAME_LONG_TEXT)
    if _overlap(fewer, more) < needed and not fewer <= more:
        return False
    # In a short text, one different name lowers the similarity a lot, so also accept the same
    # opening.
    opening = one.words[: one.verb_at + 2]
    same_opening = one.verb_at > 0 and opening == other.words[: len(opening)]
    return similarity >= MIN_SIMILARITY and (
        same_opening or similarity + shared / 2 >= _SAME_SUBJECT
    )


def _overlap(one: set[str], other: set[str]) -> float:
    return 2 * len(one & other) / (len(one) + len(other) or 1)


def _swaps(one: Claim, other: Claim) -> list[_Swap]:
    """Empty unless the texts have the same structure: a paraphrase changes words anyway."""
    alignment = SequenceMatcher(None, one.words, other.words, autojunk=False)
    if alignment.ratio() < _SAME_STRUCTURE:
        return []
    swaps = [
        _Swap(at, one.content & {*one.words[at:end]}, other.content & {*other.words[start:stop]})
        for kind, at, end, start, stop in alignment.get_opcodes()
        if kind == "replace"
    ]
    if _same_duration(one, other):
        swaps = [swap for swap in swaps if not any(map(is_value, swap.old_words))]
    return [swap for swap in swaps if _neither_is_subset(swap.old_words, swap.new_words)]


def _about_different_things(one: Claim, other: Claim, swaps: list[_Swap]) -> bool:
    if _neither_is_subset(one.heading & one.content, other.heading & other.content):
        return True
    new = [
        swap for swap in swaps if swap.old_words - other.content and swap.new_words - one.content
    ]
    # A number before the verb, such as a year, is part of the subject's name.
    names = [
        s for s in new if s.at < one.verb_at or not all(map(is_value, s.old_words | s.new_words))
    ]
    if not names:
        return False
    # A different name with a different value is a fact about something else.
    if len(new) > 1 or one.negated != other.negated:
        return True
    predicate = one.words[one.verb_at :]
    exclusive = predicate[0] in _EXCLUSIVE_VERBS or predicate[:2] == ["is", "the"]
    only_a_value = all(map(is_value, names[0].old_words | names[0].new_words))
    return names[0].at < one.verb_at and not exclusive and not only_a_value


def _disagree(one: Claim, other: Claim) -> bool:
    (earlier, later), (other_earlier, other_later) = one.sequence, other.sequence
    return (
        _denies(one, other)
        or _denies(other, one)
        or _amounts_differ(one, other)
        or _neither_is_subset(one.limits, other.limits)
        or bool(one.names - other.terms and other.names - one.terms)
        or bool(_CHANGES & (other.terms - one.terms) and one.content - other.content)
        or bool(earlier & other_later and later & other_earlier and not earlier & other_earlier)
    )


def _denies(one: Claim, other: Claim) -> bool:
    """Whether `one` negates the very thing that `other` affirms."""
    affirmed = roots(other.content - other.denied - other.rejected)
    # "X is faster than Y" names Y without choosing it over X.
    chooses_otherwise = one.roots - other.roots or other.rejected & one.content
    if one.rejected and roots(one.rejected) <= affirmed and chooses_otherwise:
        return True
    denied = roots(one.denied & one.content)
    return 2 * len(denied & affirmed) > len(denied)


def _can_both_hold(one: Claim, other: Claim, swaps: list[_Swap]) -> bool:
    """Texts that differ in one point conflict. Texts that differ throughout can both be true."""
    fewer, more = _unshared_counts(one, other)
    if _amounts_differ(one, other):
        limit, total_limit = _UNSHARED_IN_NUMBER_CONFLICT
        # "At least 8" and "at most 64" are the two ends of one range.
        if _neither_is_subset(one.limits, other.limits):
            return True
    else:
        limit, total_limit = _UNSHARED_IN_CONFLICT
    if fewer > limit or fewer + more > total_limit:
        return True
    if _denies(one, other) or _denies(other, one):
        return False
    if not fewer:
        return one.negated != other.negated and not _amounts_differ(one, other)
    opening = next((word for word in one.words if word in one.content), "")
    return (
        # To forbid or to add one thing says nothing of another.
        one.negated
        or other.negated
        or (opening in _ADDING_VERBS and opening in other.content)
        # With no verb to go by, a text is about what it opens with.
        or (not one.verb_at and any(swap.at == 0 for swap in swaps))
    )


def _unshared_counts(one: Claim, other: Claim) -> list[float]:
    """How many words, other than values, each has that the other lacks, in ascending order."""
    unshared = (
        roots(word for word in claim.content if not is_value(word)) - opposite.roots
        for claim, opposite in ((one, other), (other, one))
    )
    # In a script without spaces each character is a token, and a word has two or three.
    return sorted(sum(1 if len(word) > 1 else 0.4 for word in words) for words in unshared)


def _amounts_differ(one: Claim, other: Claim) -> bool:
    return not _same_duration(one, other) and (
        _neither_is_subset(one.figures, other.figures) or _neither_is_subset(one.times, other.times)
    )


def _same_duration(one: Claim, other: Claim) -> bool:
    """As in "14 days" and "two weeks", if that is the only number in each."""
    return len(one.figures) == len(other.figures) == len(one.durations & other.durations) == 1


def _neither_is_subset(one: Set[object], other: Set[object]) -> bool:
    return bool(one - other and other - one)
