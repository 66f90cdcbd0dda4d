"""Parsing what a short text asserts: its words, numbers and negations. No database access."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from thyma.shared.text import terms


def stems(text: str) -> frozenset[str]:
    return frozenset(map(terms.stem, text.split()))


_NEGATIONS = stems(
    "not no without never none nobody neither avoid forbid forbidden banned prohibited disallowed "
    "disabled excluded optional unsafe unsupported deprecated skip reject "
    "nicht kein keine nie niemals pas jamais nunca нет нельзя 不 没 禁"
)
_AFFIRMATIONS = stems("always allowed permitted enabled included required supported")
_VERBS = stems(
    "is are was were be has have had must should can may will need use run take get go require "
    "prefer want keep pay start expire live ship own lead manage maintain"
)
_TIMES = stems(
    "second minute hour day night week month quarter year "
    "monday tuesday wednesday thursday friday saturday sunday"
)
_SYNONYMS = {
    **{
        name: str(value)
        for value, name in enumerate(
            "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
        )
    },
    **dict.fromkeys(("dollar", "dollars"), "usd"),
    **dict.fromkeys(("euro", "euros"), "eur"),
    "single": "1",
    "once": "1",
    "twice": "2",
    "daily": "day",
    **{f"{time}ly": time for time in ("hour", "night", "week", "month", "quarter", "year")},
}
_MILLISECONDS = {
    **dict.fromkeys(("ms", "millisecond"), 1),
    **dict.fromkeys(("s", "sec", "second"), 1000),
    **dict.fromkeys(("min", "minut"), 60_000),
    **dict.fromkeys(("h", "hour"), 3_600_000),
    "day": 86_400_000,
    "week": 604_800_000,
}
_UNITS = {*_MILLISECONDS, *_TIMES, "time"}
_BOUNDS = stems("above below within around near past max min every top")
_LIMITS = {
    **dict.fromkeys((terms.stem("above"), "least", "minimum"), "lower"),
    **dict.fromkeys(("below", "most", "maximum"), "upper"),
}
_CURRENCIES = {"$": "usd", "€": "eur", "£": "gbp", "¥": "jpy"}
_VERSION_WORDS = _AFFIRMATIONS | stems("used installed pinned")

_LETTERS = rf"[^\W{terms.UNSPACED}]+"
_TOKEN = re.compile(rf"[{terms.UNSPACED}]|{_LETTERS}(?:[-./:@]{_LETTERS})*[+#]*")
_FIGURE = re.compile(r"\d+(?:[.:]\d+)*")
_DURATION = re.compile(rf"(?<![\d.:])(\d+(?:\.\d+)?)[ -]?({'|'.join(_MILLISECONDS)})s?\b")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3})")
_PRICE = re.compile(rf"([{''.join(_CURRENCIES)}]) ?(\d+(?:\.\d+)?)")
_KILO = re.compile(r"(?<![\w.])(\d+)k\b")
_AFTERNOON = re.compile(r"\b(\d|1[01])(:\d\d)? ?pm\b")
# Phrases rewritten to a standard form. Some only look like a negation.
_IDIOMS = {
    r"\b(?:no|not) more than\b": "at most",
    r"\b(?:no|not) (?:less|fewer) than\b": "at least",
    r"(?:\b(?:over|beyond|exceed(?:s|ing)?|(?:more|greater|larger) than)|(?<![-=\w])>=?)"
    r" ?(?=\W?\d)": " above ",
    r"(?:\b(?:under|(?:less|fewer|smaller) than)|(?<!\w)<=?) ?(?=\W?\d)": " below ",
    r"\bno longer\b": "not",
    r"\b(is|are|turned|switched) on(?=\W*$| by | in | for )": r"\1 enabled",
    r"\b(is|are|turned|switched) off\b": r"\1 disabled",
    r"(?<=\d)\.00\b": "",
    r"(?<=\d)(?=[kmgt]i?b\b)": " ",
    r"\bhalf an hour\b": "30 minutes",
    r"\b(?:stopped|quit) (?=\w+ing\b)": "not ",
    r"\bnot\b([^,;.\n]{1,80})\buntil\b": r"\1after",
}
_NAME = re.compile(r"(?<=[\w,] )[A-Z][\w-]+|\b\w+(?:[/@_.][a-z]\w+)+")
_SHORT_NOT = re.compile(r"\b(?:can't|won't|cannot)\b|n't\b|\bnon-")
# "X rather than Y" and "X, not Y" assert X: the rest is no part of the claim.
_CONTRAST = re.compile(
    r"(?:(?:,|,? and|,? but) (?:not|never)|\brather than|\binstead of)\b([^,;.\n]*)"
)
# A "not" inside a condition does not negate the claim.
_CONDITION = re.compile(r"\b(?:if|when|unless)\b[^,;.\n]*")
_CLAUSE_END = re.compile(r"[;,.:!](?=\s)|\s[-\u2013\u2014]+\s|[()\n\u2014]")
# Labels such as "Note:", which say nothing about the subject.
_PREAMBLE = re.compile(
    r"^\W*(?:note|update|correction|decision|important|reminder|rule|policy|fact|fyi)\W*: ", re.I
)
# As in "`build.py` - Makes the wheel" and "Staging: deploys on merge".
_HEADING = re.compile(r"(.{1,80}?)(?::\W*?|\s[-\u2013\u2014→])\s")


@dataclass(frozen=True)
class Claim:
    # Stemmed, in order, without the negations.
    words: list[str]
    negated: bool
    # The words of the negated clauses.
    denied: frozenset[str]
    # The Y of "X instead of Y".
    rejected: frozenset[str]
    heading: frozenset[str]
    # Proper names, paths and addresses; and all search terms, to look up another claim's names in.
    names: frozenset[str]
    terms: frozenset[str]

    @cached_property
    def content(self) -> set[str]:
        return set(self.words) - terms.STOP_WORDS - _AFFIRMATIONS - _VERBS

    @cached_property
    def roots(self) -> set[str]:
        return roots(self.content)

    @cached_property
    def verb_at(self) -> int:
        return next((at for at, word in enumerate(self.words) if word in _VERBS), 0)

    @cached_property
    def label(self) -> str:
        """An identifying number, as in "Invoice 1001 was paid", as opposed to a quantity."""
        words = self.words[1:] if self.words[:1] == ["the"] else self.words
        at = next((at for at, word in enumerate(words[:3]) if word[0].isdigit()), 0)
        noun, rest = words[:at], words[at + 1 :]
        if not (noun and rest and words[at].isdigit() and self.content.issuperset(noun)):
            return ""
        # "Refunds above 500" and "Retry 3 times" are quantities; "Node 22 is required" is a
        # version.
        if (
            _BOUNDS.intersection(noun)
            or rest[0] in _UNITS
            or rest[:2] == ["is", "the"]
            or _VERSION_WORDS.intersection(rest[:3])
        ):
            return ""
        is_subject = noun[1:] in ([], ["number"]) and rest[0] not in self.content
        return words[at] if is_subject or any(word[0].isdigit() for word in rest) else ""

    @cached_property
    def figures(self) -> set[str]:
        found = _FIGURE.findall(" ".join(self.words))
        return {re.sub(r"^0+(?=\d)|:00$", "", figure) for figure in found}

    @cached_property
    def limits(self) -> set[str]:
        """Whether its figures are lower limits, upper limits, both or neither."""
        return {
            _LIMITS[word]
            for word, following in pairwise(self.words)
            if word in _LIMITS and following[0].isdigit()
        }

    @cached_property
    def durations(self) -> set[float]:
        found = _DURATION.findall(" ".join(self.words))
        return {float(amount) * _MILLISECONDS[unit] for amount, unit in found}

    @cached_property
    def times(self) -> frozenset[str]:
        return _TIMES.intersection(self.words)

    @cached_property
    def sequence(self) -> tuple[set[str], set[str]]:
        """The words on either side of "before", "after" or "prefer ... over", the earlier first."""
        markers = {"before", "after", "over"} if "prefer" in self.words else {"before", "after"}
        for at, word in enumerate(self.words):
            if at and word in markers:
                left, right = self.content & {*self.words[:at]}, self.content & {*self.words[at:]}
                return (right, left) if word == "after" else (left, right)
        return set(), set()


def claim_of(original: str) -> Claim:
    original = _PREAMBLE.sub("", original)
    plain = _normalise(terms.fold(original))
    text = _CONTRAST.sub("", plain)
    clauses = [_tokens(clause) for clause in _CLAUSE_END.split(_CONDITION.sub("", text))]
    denials = [words for words in clauses if sum(word in _NEGATIONS for word in words) % 2]
    heading = _HEADING.match(text)
    return Claim(
        words=[word for word in _tokens(text) if word not in _NEGATIONS],
        negated=bool(denials),
        denied=frozenset(word for words in denials for word in words),
        rejected=frozenset(_tokens(" ".join(_CONTRAST.findall(plain)))) - terms.STOP_WORDS - _VERBS,
        heading=frozenset(_tokens(heading[1]) if heading else ()),
        names=frozenset(term for name in _NAME.findall(original) for term in terms.terms(name)[:1]),
        terms=frozenset(terms.terms(original)),
    )


def _normalise(text: str) -> str:
    text = _KILO.sub(r"\g<1>000", _THOUSANDS.sub("", _SHORT_NOT.sub(" not ", text)))
    for idiom, plain in _IDIOMS.items():
        text = re.sub(idiom, plain, text)
    text = _PRICE.sub(lambda found: f"{found[2]} {_CURRENCIES[found[1]]}", text)
    return _AFTERNOON.sub(lambda found: f"{int(found[1]) + 12}{found[2] or ':00'}", text)


def roots(words: Iterable[str]) -> set[str]:
    """Cruder than stems. Identifiers stay whole, since many begin alike."""
    return {word[:4] if word.isalpha() else word for word in words}


def is_value(word: str) -> bool:
    return word in _TIMES or word in _CURRENCIES.values() or word[0].isdigit()


def _tokens(text: str) -> list[str]:
    plain = (_SYNONYMS.get(word, word) for word in _TOKEN.findall(text))
    return [word if word in terms.STOP_WORDS else terms.stem(word) for word in plain]
