"""A notation for phrases, compiled to regular expressions that match whole words.

(a | b c)   one of them          [a | b]   one of them, or nothing
[a]*        up to six times      <x>       any words, captured as x
<name>      an agent's name      rules?    a word may itself be a small regular expression
"""

import re
from functools import cached_property

NAME = r"[^\W_][\w.@:+-]{0,63}(?<![.:])"

_TOKEN = re.compile(r"\]\*|[\[\]()|]|[^\s\[\]()|]+")
_MARKS = {"(": "(?:", "[": "(?:", "|": "|", ")": ")", "]": ")?", "]*": "){0,6}"}


def _translate(token: str) -> str:
    if token in _MARKS:
        return _MARKS[token]
    if token == "<name>":
        return f"@?(?P<name>{NAME}):? "
    return f"(?P{token}.+) " if token.startswith("<") else f"{token} "


def _spaced(text: str) -> str:
    """Normalise text for matching: one space after every word, and commas as separate words."""
    return "".join(f"{word} " for word in re.sub(r",(?= |$)", " ,", text).split())


class Phrase:
    def __init__(self, source: str) -> None:
        self._source = source

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        # Compiled on first use, since most processes never read a message.
        translated = "".join(map(_translate, _TOKEN.findall(self._source)))
        return re.compile(f"(?<![^ ])(?:{translated})", re.IGNORECASE)

    def parse(self, text: str) -> dict[str, str] | None:
        """The captured groups if the phrase matches the whole text, otherwise None."""
        found = self._pattern.fullmatch(_spaced(text))
        if found is None:
            return None
        return {name: words.replace(" ,", ",") for name, words in found.groupdict("").items()}

    def matches(self, text: str) -> bool:
        return self.parse(text) is not None

    def starts(self, text: str) -> bool:
        return bool(self._pattern.match(_spaced(text)))

    def occurs_in(self, text: str) -> bool:
        return bool(self._pattern.search(_spaced(re.sub(r'[.!?;:)"]+(?= |$)|[("]', "", text))))
