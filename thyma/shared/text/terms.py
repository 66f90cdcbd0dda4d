"""The tokeniser. Memories and queries both use it, online and offline."""

import re
import threading
import unicodedata
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

import Stemmer

from thyma.shared.text.stop_words import STOP_WORDS as STOP_WORDS

# Thai, Lao, Burmese, Khmer, kana, Han and Hangul, where spaces do not mark off each word.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff"
    "\uac00-\ud7af\uf900-\ufaff\U00020000-\U000323af"
)
# `\w` leaves out the vowel signs of Indic scripts.
WORD_CHARACTER = rf"(?:[^\W{UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])"

_SEPARATOR = re.compile(r"[-./@\\:_]+")
_CAMEL_CASE_BOUNDARY = re.compile(
    r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=[A-Za-z])(?=\d)|(?<=\d)(?=[A-Za-z])"
)
_HEXADECIMAL = re.compile(r"(?=.*\d)[0-9a-f]{7,}")
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u00ad\u200b-\u200d\ufe0f\ufeff]")
_LOOK_ALIKES = str.maketrans("\u2019\u2010øØłŁđĐ\u0131", "'-oOlLdDi")
_SHORT_SHA = 7


@cache
def _token_pattern(is_ascii: bool) -> re.Pattern[str]:
    # Unicode's ranges take 10 ms to compile, which a hook should not pay for ASCII text.
    unspaced, letter = ("(?!)", r"\w") if is_ascii else (f"[{UNSPACED}]", WORD_CHARACTER)
    return re.compile(
        rf"(?P<unspaced>(?:{unspaced})+)"
        rf"|(?P<word>(?:(?<![\w-])--?)?{letter}+(?:(?:[-./@'\\]|::?){letter}+)*"
        r"(?:(?:\+\+|#)(?!\w))?)"
        r"|(?P<symbol>[-:=<>!&|?+~%^$@]{2,}|[\u2600-\u27bf\U0001f300-\U0001faff])"
    )


class Word(NamedTuple):
    """A word as it was typed, with its terms: an identifier has itself and its parts."""

    text: str
    terms: tuple[str, ...]


def without_accents(text: str) -> str:
    if text.isascii():
        return text
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
    return unicodedata.normalize("NFC", bare).translate(_LOOK_ALIKES)


def fold(text: str) -> str:
    return without_accents(text).casefold()


def words(text: str) -> Iterator[Word]:
    # Accents are removed per word, later, so that `Word.text` keeps the typed spelling.
    typed = text if text.isascii() else unicodedata.normalize("NFKC", text).replace("\u2019", "'")
    for match in _token_pattern(typed.isascii()).finditer(_ACCENTS.sub("", typed)):
        token = match.group()
        if match.lastgroup == "unspaced":
            pairs = [token[at : at + 2] for at in range(max(1, len(token) - 1))]
            yield from (Word(pair, (pair,)) for pair in pairs)
        elif match.lastgroup == "symbol":
            if token.strip("-") and len(token) <= 4:
                yield Word(token, (token,))
        elif found := (_cached_terms if len(token) < 40 else _terms_of_word)(token):
            yield Word(token, found)


def terms(text: str) -> list[str]:
    return [term for word in words(text) for term in word.terms]


def han_characters(text: str) -> set[str]:
    """Han characters are words by themselves, and a query may be just one."""
    return set() if text.isascii() else set(re.findall("[\u3400-\u9fff]", text))


def _terms_of_word(token: str) -> tuple[str, ...]:
    token = without_accents(token).removesuffix("'s")
    whole = token.casefold()
    if whole in STOP_WORDS:
        return ()
    pieces = [piece for piece in _SEPARATOR.split(token.replace("'", "_")) if piece]
    parts = [part.casefold() for piece in pieces for part in (piece, *_identifier_parts(piece))]
    found = [stem(part) for part in (whole, *parts) if part not in STOP_WORDS]
    return tuple(dict.fromkeys(found))


_cached_terms = lru_cache(maxsize=20_000)(_terms_of_word)


def _identifier_parts(piece: str) -> list[str]:
    if _HEXADECIMAL.fullmatch(piece):
        return [piece[:_SHORT_SHA]]
    return [part for part in _CAMEL_CASE_BOUNDARY.split(piece) if len(part) > 1 or part.isdigit()]


class _PerThread(threading.local):
    def __init__(self) -> None:
        # A stemmer holds state, so threads cannot share one.
        self.stemmer = Stemmer.Stemmer("english", 0)


_local = _PerThread()


def stem(word: str) -> str:
    return str(_local.stemmer.stemWord(word)) if word.isalpha() else word
