"""Whether a memory is surely about an error. The server and the local copy use the same test.

Shared words, or a similar meaning, are not enough: an agent meets many errors, and did not ask.
"""

import builtins
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from thyma.shared.json_type import Json
from thyma.shared.text.prompt_block import is_rule
from thyma.shared.text.terms import STOP_WORDS, UNSPACED, fold, stem

_MAX_TEXT_LENGTH = 20_000
_MAX_KEYWORDS = 60
_TRIGGER_SHARE = 0.75
_WORD = re.compile(
    r"(?P<quote>['\"`\u2018\u201c]?)"
    rf"(?P<word>[{UNSPACED}]|[^\W{UNSPACED}]+(?:(?:'|(?<=[A-Z])-(?=\d))\w+)?)"
    r"(?=(?P<clause_end>['\"`]?(?:[:,.;!]?\n|[:,.;] | \(| - ))?(?P<joint>[-./:@=]+\w)?)"
)
_NAME = re.compile(
    # An exception's class, an error's code, and a test.
    r"[A-Z]\w*(?:Error|Exception|Violation|Timeout|Exceeded|Denied|NotFound|DoesNotExist|Failure)|"
    r"[A-Z]{1,8}-?\d{3,5}|E(?:ACCES|ADDR|CONN|HOST|NET|NO[STM]|MFILE|PERM|PIPE|RESOLVE|TIMED)[A-Z]*|"
    r"(?:ERR|E)_[A-Z_]+|SIG(?:SEGV|ABRT|BUS|ILL|KILL)|test_\w+_\w+|Test[A-Z][a-z]+[A-Z]\w+"
)
# A class with any name counts too, where a message follows it.
_RAISED = re.compile(r"(?:^|[ .:])((?:[A-Z][a-z]+){2,})(?:: |$)")
_HTTP_ERROR = re.compile(r"(?<![\w:./])(?<!line )(?:4[0-2]\d|50\d)(?!\w|[.,:]\d)")
# Any bug may raise these, so the name alone says nothing.
_COMMON_ELSEWHERE = """
    AssertionFailedError RangeError NoMethodError ArgumentError CalledProcessError RuntimeException
    NullPointerException NullReferenceException ArgumentException ArgumentNullException
    IllegalArgumentException IllegalStateException InvalidOperationException IOException
"""
_COMMON_EXCEPTIONS = frozenset(
    name.casefold()
    for name in (*dir(builtins), *_COMMON_ELSEWHERE.split())
    if name.endswith(("Error", "Exception"))
)


def _stems(words: str) -> frozenset[str]:
    return frozenset(map(stem, words.split()))


# Words that say that something went wrong, but not what.
_TROUBLE = _stems("""
    error err errno fail failure fatal exception panic crash raise throw thrown cannot can't
    couldn't unable not no invalid missing unknown unexpected undefined unsupported denied refused
    rejected aborted expired exceeded timeout locked conflict mismatch already broken flaky hang
    killed
""")
# Words around an error, in its message or in a rule's trigger.
_FILLER = _stems("""
    see get got hit say print show report appear occur happen return answer run command test build
    file directory line code exit status found find exist permission message output expected
    actual assert process use
""")


class _Word(NamedTuple):
    typed: str
    key: str
    is_quoted: bool
    ends_clause: bool
    # As in a path or a dotted name.
    is_joined: bool

    @property
    def is_trouble(self) -> bool:
        return self.key in _TROUBLE or self.typed.casefold() in _COMMON_EXCEPTIONS

    @property
    def is_distinctive(self) -> bool:
        is_common = self.is_trouble or self.key in _FILLER or self.typed.casefold() in STOP_WORDS
        return not (is_common or (self.key.isascii() and len(self.key) < 2) or self.key.isdigit())


@lru_cache(maxsize=20_000)
def _key_of(typed: str) -> str:
    return stem(fold(typed))


def _words(text: str) -> list[_Word]:
    found = _WORD.findall(f"{text[:_MAX_TEXT_LENGTH]}\n")
    return [
        _Word(typed, _key_of(typed), bool(quote), bool(clause_end), bool(joint))
        for quote, typed, clause_end, joint in found
    ]


class ErrorMatcher:
    def __init__(self, lines: Sequence[str]) -> None:
        self._lines = [_words(line) for line in lines]
        words = [word for line in self._lines for word in line]
        self._keys = {word.key for word in words}
        names = {word.typed for word in words if _NAME.fullmatch(word.typed)}
        names.update(name for line in lines for name in _RAISED.findall(line))
        self._names = {name for name in names if name.casefold() not in _COMMON_EXCEPTIONS}
        self._places: dict[str, list[tuple[list[_Word], int]]] = defaultdict(list)
        self._keys_by_status: dict[str, set[str]] = defaultdict(set)
        for text, line in zip(lines, self._lines, strict=True):
            for at, word in enumerate(line):
                self._places[word.key].append((line, at))
            for status in _HTTP_ERROR.findall(text):
                self._keys_by_status[status].update(word.key for word in line)
        telling = [w for w in words if w.is_distinctive or w.typed.casefold() in _COMMON_EXCEPTIONS]
        keywords = [*sorted(self._names), *self._keys_by_status, *(word.typed for word in telling)]
        # What to search an index for. Its matches still need `best_first`.
        self.query = " ".join(list(dict.fromkeys(keywords))[:_MAX_KEYWORDS])
        # A stem's last letter may not be in the word: "retry" becomes "retri".
        self._stems = {word.key[:-1] if len(word.key) > 3 else word.key for word in telling}

    def may_match(self, text: str) -> bool:
        """A quick test, which every match passes."""
        return any(map(fold(text).__contains__, self._stems))

    def best_first(self, memories: Iterable[Json]) -> list[Json]:
        """The sure matches among memories in the form of the local copy."""
        found = [(strength, memory) for memory in memories if (strength := self._strength(memory))]
        found.sort(key=lambda each: (each[0], is_rule(each[1]["type"]), each[1]["updated_at"]))
        return [memory for _, memory in reversed(found)]

    def _strength(self, memory: Json) -> int:
        """In how many ways the memory matches."""
        parts = [memory["title"] or "", memory["when"] or "", *memory.get("cues", [])]
        words = _words("\n".join([*parts, memory["text"]]))
        quotations = list(self._quotations(words))
        names_it = any(word.typed in self._names for word in words)
        if quotations and not any(quotations):
            # It quotes this kind of error, but about something else.
            return 0
        return names_it + any(quotations) + self._meets(_words(memory["when"] or ""))

    def _quotations(self, words: list[_Word]) -> Iterator[bool]:
        """For each passage that repeats a message: whether it goes on to name the same thing."""
        for start, word in enumerate(words):
            for line, at in self._places.get(word.key, ()):
                if start and at and words[start - 1].key == line[at - 1].key:
                    continue
                pairs = zip(words[start : start + len(line)], line[at:], strict=False)
                length = next((n for n, (a, b) in enumerate(pairs) if a.key != b.key), None)
                length = length or min(len(words) - start, len(line) - at)
                if _is_message(line[at : at + length]):
                    # "No module named 'yaml'" is not about "No module named 'redis'".
                    following = [*words[start + length :][:1], *line[at + length :][:1]]
                    yield sum(each.is_quoted for each in following) < 2

    def _meets(self, trigger: list[_Word]) -> bool:
        """Whether a rule's "when" describes this error, in any order of words."""
        wanted = {word.key for word in trigger if word.is_distinctive}
        exceptions = {word.key for word in trigger if word.typed.casefold() in _COMMON_EXCEPTIONS}
        met = wanted & self._keys
        if statuses := {word.key for word in trigger if _HTTP_ERROR.fullmatch(word.key)}:
            return any(wanted & self._keys_by_status[status] for status in statuses)
        if exceptions:
            return bool(exceptions & self._keys) and len(met) >= _TRIGGER_SHARE * len(wanted)
        is_about_trouble = any(word.is_trouble for word in trigger)
        return is_about_trouble and len(met) >= max(2, _TRIGGER_SHARE * len(wanted))


def _is_message(words: list[_Word]) -> bool:
    """Whether these words in a row are more than a name, a path or a stock phrase."""
    distinctive = sum(word.is_distinctive for word in words)
    if any(word.is_trouble for word in words):
        is_long = len(words) >= 3 or words[0].typed.casefold() in _COMMON_EXCEPTIONS
        return is_long and distinctive >= (1 if words[-1].ends_clause else 2)
    # In Chinese or Japanese, a word takes about two characters.
    apart = sum(min(len(w.typed), 2) / 2 for w in words if w.is_distinctive and not w.is_joined)
    return apart >= (3 if words[-1].ends_clause else 4)
