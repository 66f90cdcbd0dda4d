"""Secrets of no known format, found by their randomness and by the words near them.

The closer and clearer a word such as "password" is, the less random the value needs to be.
"""

import re
from collections.abc import Iterator
from enum import Enum, auto

from thyma.shared.text.redaction import words
from thyma.shared.text.redaction.randomness import randomness
from thyma.shared.text.redaction.values import Found, is_literal, looks_random

_SHORTEST = 8
# How many characters before and after a value are searched for such words.
_BEFORE, _AFTER = 120, 40

_MARKER = r"\[REDACTED:[a-z-]{1,30}+\]"
_COLOUR = r"(?:\x1b|\\(?:e|033|x1b|u001b))\[[0-9;]{0,20}+m"
_SEPARATOR = rf"""(?x)
    [^!-~\x1b]++ | \\n | {_COLOUR} | {_MARKER}
    # Certificates, public keys, data URLs and labelled hashes.
  | -----BEGIN\ (?:CERTIFICATE|[A-Z\ ]{{0,20}}PUBLIC\ KEY)[A-Z\ ]{{0,20}}+-----[\w\s+/=\\]++
  | (?:;base64,|\bsha(?:1|256|384|512)[-:=]|\bSHA256:|\bh1:|\bAAAA[BCE][23])[\w+/=-]++
    # AWS resource names.
  | \barn:aws[\w:/.-]++
    # Tags and Markdown links.
  | </[A-Za-z][\w:.-]{{1,60}}+> | <(?:[a-z]{{3,30}}+|[A-Z][a-z]{{3}}\w{{0,30}}+)> | \]\((?=http|\#)
    # Opening and closing quotes.
  | (?:(?<![!-~])|[=:(,\[{{]) [bruN]?(?:\\?["'`]){{1,3}}+ (?![\s,;)}}\]])
  | (?:\\?["'`]){{1,3}}+ (?![^\s,;:.)\]}}>/]) [,;:.)\]}}>/]*+
    # A name that is being assigned to, and the host after a login.
  | (?:(?<![^\s"'`=:/{{]) | [?&;,(](?=[A-Za-z_.-]{{2,60}}+\d?[=:]))
    (?P<name>[\w.-]{{2,60}}+) (?:=(?!=?[\s"'`])|:(?://)?)
  | @(?P<host>[a-z][a-z0-9.-]{{1,100}}+)(?![^\s:/"'`,;()])
    # A word before a value in a CSV row, or in `user/password@host`.
  | (?:(?<![!-~])|,) (?P<word>[a-z]{{4,30}}+) (?:,|/(?=[^\s/]{{8,100}}@[a-z]))
"""
_HASH = r"0x[0-9a-fA-F]++|[0-9a-f]++|[0-9A-F]++|(?i:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})"
_PATH = r"[\w-]{3}\.[a-z]{2,5}+(?:/|$)|^[~.]{0,2}/[a-z.]{3,}+/"
# A name that holds a hash, or one such as `cus_…`, with too few characters for a key.
_ID = (
    r"(?:^|[-_@/.])[0-9a-f]{7,}+(?:$|[-_/.])|^(?:[a-z]{3,12}+[_-]){1,3}+[A-Za-z0-9]{1,31}+$"
    # Stripe's `pi_…`, `ch_…` and `in_…`, and GitHub's node IDs.
    r"|^(?![sr]k_)[a-z]{2}_(?:[A-Za-z0-9]{14}|[A-Za-z0-9]{24})$|^[A-Z]{1,8}+_[kl][A-Za-z]D[OP]"
)
# Regular expressions, globs, format strings and percent-escapes.
_PATTERN = (
    r"\\|\|\w{1,6}\|\w{1,6}\||[a-z0]-[z9]\]|A-Z|\[\w+\]\["
    r"|(?:%\w[^%]?){3}|%[0-9A-F]{2}[^%]*+%[0-9A-F]{2}"
)
# A program that takes a user's name in one flag often takes the password in another.
_AFTER_USER = (
    r"""(?:\s(?:[-/][uUD]|--user(?:name)?)[ =][^\n|;&]*\s[-/][pPw] ?["']?|\busername:)\Z"""
)
# Such as ROOTPW and APPKEY.
_JOINED_NAME = r"""(?i)(?:pw|pass|key)["']? ?[=:] ?["']?\Z"""
_AFTER_FLAG = r"""\s-(?:[pPakstw]|[a-z]pw) ["']?\Z"""
_DELIMITERS = tuple(":=/,|\"'`")
_TAKES_HASHES = r"\b(?:git|docker|podman|kubectl|mkdir|cp|ls)\b"


class _Hint(Enum):
    ASSIGNED = auto()  # "password: X", "the key for staging is X"
    NAMED = auto()  # "the key for staging: X"
    NEARBY = auto()  # "the new token goes in the vault, so X"
    LOGIN = auto()  # "sign in with X", or a secret is named in an earlier sentence
    NONE = auto()
    PUBLIC = auto()  # "commit X"


def find_random_secrets(text: str) -> Iterator[Found]:
    candidates = [(start, end) for start, end in _values(text) if _is_candidate(text[start:end])]
    if not candidates:
        return
    # Blank the markers: the kind in one would count as a secret word and cause more redaction.
    context = re.sub(_MARKER, lambda marker: "redacted".center(len(marker[0])), text)
    for start, end in candidates:
        if _is_secret(text[start:end], _hint(context, start, end)):
            yield Found(start, end, "secret")


def _values(text: str) -> Iterator[tuple[int, int]]:
    start = 0
    for separator in re.finditer(_SEPARATOR, text + " ", flags=re.ASCII):
        if separator.lastgroup and not _is_name(separator[separator.lastgroup]):
            continue
        if separator.start() - start >= _SHORTEST:
            yield _trimmed(text, start, separator.start())
        start = separator.end()


def _is_name(name: str) -> bool:
    """Whether this is an identifier, and not a part of a password between two symbols."""
    if re.fullmatch(r"[A-Z]{2}[A-Z0-9]*+(?:_[A-Z0-9]++)++|[a-z0-9-]++(?:\.[a-z0-9-]{2,}+)++", name):
        return True
    return name.lower() in words.NAMES or (len(name) > 2 and randomness(name) <= 0)


def _trimmed(text: str, start: int, end: int) -> tuple[int, int]:
    """The span without trailing punctuation, or enclosing brackets or asterisks."""
    value = text[start:end].rstrip(".,;")
    for opening, closing in (("**", "**"), ("(", ")")):
        if value.startswith(opening) and value.endswith(closing):
            return start + len(opening), start + len(value) - len(closing)
    return start, start + len(value)


def _is_candidate(value: str) -> bool:
    if len(value) < _SHORTEST or value.startswith("thyma-"):
        return False
    return randomness(value) >= max(2.5, len(value) / 8) or _is_hash(value)


def _is_hash(value: str) -> bool:
    """Whether this is a hex hash or a UUID. Only its context can show whether it is a secret."""
    return len(value) >= 16 and bool(re.fullmatch(_HASH, value)) and len(set(value)) >= 6


def _is_secret(value: str, hint: _Hint) -> bool:
    if hint is _Hint.PUBLIC or re.search(_PATH, value):
        return False
    if _is_hash(value):
        return _is_secret_hash(value, hint)
    if hint in (_Hint.ASSIGNED, _Hint.NAMED):
        return _could_be_secret(value)
    if not looks_random(value) or re.search(_PATTERN, value) or re.search(_ID, value):
        return False
    return _is_surely_secret(value) if hint is _Hint.NONE else _is_probably_secret(value)


def _is_secret_hash(value: str, hint: _Hint) -> bool:
    is_uuid, is_commit = "-" in value, len(value) == 40
    if hint is _Hint.NAMED:
        return not is_uuid
    if hint is _Hint.NEARBY:
        return not is_uuid and not is_commit
    return hint is _Hint.ASSIGNED


def _has_both_cases(value: str) -> bool:
    return value not in (value.lower(), value.upper())


def _has_digit(value: str) -> bool:
    return any(map(str.isdigit, value))


def _could_be_secret(value: str) -> bool:
    is_pattern = re.search(_PATTERN, value) and not re.search(r"[A-Za-z0-9]{5}", value)
    is_short_commit = re.fullmatch(_HASH, value)
    if is_pattern or is_short_commit:
        return False
    if looks_random(value) or (value.isalnum() and len(re.findall(r"\d[A-Za-z]", value)) >= 2):
        return True
    has_words = re.search(r"[a-z]{5}|[-_.]\d", value)
    return _has_both_cases(value) and is_literal(value) and not has_words


def _is_probably_secret(value: str) -> bool:
    if _has_both_cases(value):
        return len(value) >= 10
    is_slug = re.fullmatch(r"(?:\w{1,8}+(?:[-./]|$))++", value)
    return _has_digit(value) and len(value) >= 12 and not is_slug


def _is_surely_secret(value: str) -> bool:
    if len(value) < 16 or randomness(value) < max(9, len(value) / 2.5):
        return False
    if _has_both_cases(value):
        return _has_digit(value) or len(value) >= 20 or not re.search(r"[a-z]{3}", value)
    # In one case, letters and digits alone are more often an ID.
    return len(value) >= 32 and _has_digit(value) and len(re.findall(r"[!@#$%^&*+]", value)) >= 2


def _hint(text: str, start: int, end: int) -> _Hint:
    """Classify a value by the words before it or, failing that, the words after it."""
    before = re.sub(_COLOUR, " ", text[max(0, start - _BEFORE) : start])
    has_host = text[end : end + 1] == "@"
    if before.endswith("://") and not has_host:
        return _Hint.PUBLIC
    if (has_host and before.endswith((":", "/"))) or re.search(_AFTER_USER, before):
        return _Hint.ASSIGNED
    *earlier, sentence = re.split(r"[.!?]\s|\n\s*\n", before.rstrip())
    hint = _hint_before(_words(sentence)[::-1], is_delimited=before.rstrip().endswith(_DELIMITERS))
    if hint not in (_Hint.NONE, _Hint.LOGIN):
        return hint
    if re.search(_JOINED_NAME, before[-12:]):
        return _Hint.ASSIGNED
    after = _words(text[end : end + _AFTER].partition("\n")[0])
    if words.SECRET_WORDS.intersection(after[:6]):
        return _Hint.NAMED if after[0] in ("as", "is") else _Hint.NEARBY
    if re.search(_AFTER_FLAG, before[-7:]) and not re.search(_TAKES_HASHES, before):
        return _Hint.NEARBY
    return _Hint.LOGIN if words.SECRET_WORDS.intersection(_words(" ".join(earlier))) else hint


def _words(text: str) -> list[str]:
    """Lower-case words, with identifiers split and each secret stem replaced by "secret"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower()
    return re.findall(r"[^\W_]++", re.sub(words.SECRET_STEM, " secret ", spaced))


def _hint_before(nearest_first: list[str], *, is_delimited: bool) -> _Hint:
    label = next((word for word in nearest_first[:2] if word not in words.LINKS), "")
    if label in words.PUBLIC_WORDS:
        return _Hint.PUBLIC
    hint = _Hint.NONE
    for distance, word in enumerate(nearest_first[:14]):
        if word == "key" and words.PUBLIC_KEYS.intersection(nearest_first[distance + 1 :][:1]):
            return _Hint.PUBLIC
        if word in words.SECRET_WORDS:
            return _strength(nearest_first, distance, is_delimited)
        is_account = word in words.ACCOUNT_WORDS and distance < (4 if is_delimited else 2)
        if is_account and _strength(nearest_first, distance, is_delimited) is not _Hint.NEARBY:
            return _Hint.NAMED
        if word in words.LOGIN_WORDS and hint is _Hint.NONE:
            follows_user_name = distance == 1 and word.startswith("user")
            hint = _Hint.NEARBY if follows_user_name else _Hint.LOGIN
    return hint


def _strength(nearest_first: list[str], distance: int, is_delimited: bool) -> _Hint:
    """How strongly the word at `distance` is tied to the value."""
    if distance == 0:
        return _Hint.ASSIGNED
    if nearest_first[0] in words.ELSEWHERE or words.GIT_WORDS.intersection(nearest_first):
        return _Hint.NEARBY
    if nearest_first[0] in words.LINKS:
        return _Hint.ASSIGNED
    return _Hint.NAMED if distance <= (6 if is_delimited else 2) else _Hint.NEARBY
