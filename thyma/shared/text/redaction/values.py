"""Telling secrets from variables, placeholders, ordinary words and code."""

import re
from typing import NamedTuple

from thyma.shared.text.redaction.randomness import randomness

MARKER_START = "[REDACTED:"


class Found(NamedTuple):
    start: int
    end: int
    kind: str


def marker(kind: str) -> str:
    return f"{MARKER_START}{kind}]"


_PLACEHOLDER = r"""(?ix)
      ^(?: \$[({] | \$(?-i:[A-Z_][A-Z0-9_]*|[a-z_]+|\d)(?![a-z0-9]) | \$env: | %\w+% | %[s(]
         | [<{\[(`] | \#\{ | ~?/[\w.-]+/ | \.\.?/ | ~/ | \w+:// | arn: | env[:.] | thyma-[a-z]{3}- )
    | \$\{ | \{\{ | \.\.\. | … | \*\*\* | xxxx
    | (?<![a-z0-9])(?:your|example|placeholder|dummy|redacted|change[_-]?me)(?![a-z0-9])
    | ^(?:(.)\1*+ | true|false|null|none|nil|yes|no|on|off|undefined|required|optional|str|string
         | (?:my|the|some|new|db)?[_-]?(?:pass(?:word|wd)?|pwd?|token|(?:api[_-]?)?key|value))$
    | ^(?-i:[A-Z]++(?:_[A-Z]++)++)$
"""
# Variables and ciphers, whose letters are as unlikely as random ones.
_ABBREVIATIONS = (
    r"[$%{<]{0,2}+[A-Z]++\d{0,2}+(?:_[A-Z]*+\d{0,3}+)++[%}>]{0,2}+"
    r"|(?:[A-Z0-9]{1,8}+[-_])++(?:SHA|POLY|GCM|CBC)\d*+"
)
# Such as `postgres-credentials-v2`, `color.brand.500` and `secrets/stripe/versions/3`.
_NAME = r"[a-z]{2,15}+(?:[-_./][a-z]{2,15}+)++[-_./]?v?\d{1,3}+"
_CODE = (
    r"[A-Za-z_]\w*+(?:(?:\.|::|->)[A-Za-z_]\w*+)*+[(\[<][\w.,=()\[\]<>]*+"
    r"|[a-z_]+(?:\.[A-Za-z_]++\d?)+"
)


def looks_random(value: str) -> bool:
    if len(value) < 8 or randomness(value) < max(5, len(value) / 4):
        return False
    return not re.fullmatch(_ABBREVIATIONS, value)


def is_literal(value: str) -> bool:
    """False for a variable, template, path or placeholder, unless the value looks random."""
    return looks_random(value) or not re.search(_PLACEHOLDER, value)


def is_mixed(value: str) -> bool:
    """Whether this is so unlike a word or identifier that it is a secret even in prose or code."""
    if looks_random(value):
        return True
    if len(value) < 6 or not is_literal(value) or re.fullmatch(_CODE, value):
        return False
    if re.fullmatch(_NAME, value):
        return False
    if re.fullmatch(r"(?i)(?:base|sha|utf|aes|argon|pbkdf|oauth|[hr]s|u?int)-?\d+[a-z-]*", value):
        return False
    if re.fullmatch(r"(?i)\d{1,4}(?:\+|-\d{1,4})?-?(?:char|byte|bit|digit|hour|day|min)\w*", value):
        return False
    if re.search(r"[A-Za-z]", value) and re.search(r"\d|[!@#$%^&*+]", value):
        return True
    return len(value) >= 16 and len(re.findall(r"[a-z][A-Z]", value)) * 5 >= len(value)


def is_password(value: str) -> bool:
    return is_mixed(value) or (len(value) >= 6 and value.isdigit())


def is_key(value: str) -> bool:
    return len(value) >= 8 and " " not in value and is_mixed(value)


def is_long_literal(value: str) -> bool:
    return len(value) >= 8 and is_literal(value) and not re.fullmatch(_CODE, value)


def is_argument(value: str) -> bool:
    """Whether the word after a flag is its value, and not prose such as "--password option"."""
    prose = "flag|option|argument|parameter|switch|and|or|to|is|in|for|with|when|if|as|from|instead"
    return is_literal(value) and not re.fullmatch(rf"(?:{prose})[.,:]?|-.*", value)


def is_provider_token(value: str) -> bool:
    """Whether this is a real token, and not a slug or a placeholder such as `ghp_xxxx…`."""
    if re.search(r"(?i)x{8}|0{16}|[_-]your[_-]|example$", value):
        return False
    return not re.fullmatch(r"(?:[a-z]{1,15}+\d{0,2}+(?:[_-]|$))++", value)


def is_basic_login(value: str) -> bool:
    return is_key(value) or (len(value) >= 8 and value.endswith("="))
