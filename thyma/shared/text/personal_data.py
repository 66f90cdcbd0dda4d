"""Masking personal data in automatically captured text, such as a command's error line."""

import re

_EMAIL = re.compile(r"(?<![\w.+-])(?!git@)[\w.+-]{1,64}@(?:[\w-]{1,63}\.){1,8}[^\W\d_]{2,24}\b")
# Card numbers and most national IDs are nine or more digits, grouped in one of many ways.
_DIGITS = re.compile(r"(?<![^\W_])\d(?:(?:[ ./-]| - )?\d){8,}[A-Z]?(?![^\W_])")
_HARMLESS_DIGITS = re.compile(
    r"\d{1,3}(?:\.\d{1,3}){3}(?:/\d\d?)?"  # an IP address
    r"|\d{4}[/-]\d\d[/-]\d\d \d\d?"  # a date, up to the hour
    r"|\d{1,3}\.\d\d?(?:\.\d{1,5}){1,2}(?:-\d{1,3})?"  # a version
)
_IDS_WITH_LETTERS = re.compile(
    r"\b(?:[A-Z]{2} ?\d\d ?\d\d ?\d\d ?[A-D]"  # United Kingdom
    r"|(?:\d{8}|[XYZ]\d{7})-?[A-Z]"  # Spain
    r"|[A-Z]{6}\d\d[A-Z]\d\d[A-Z]\d{3}[A-Z]"  # Italy
    r"|[A-Z]{5}\d{4}[A-Z]"  # India
    r"|[STFGM]\d{7}[A-Z]"  # Singapore
    r"|\d{6}[+A-]\d{3}[\dA-Y]"  # Finland
    r"|[A-Z]{4}\d{6}[HM][A-Z]{5}[\dA-Z]\d"  # Mexico
    r"|[A-Z]{2}\d\d(?: ?[\dA-Z]{4}){3,7}(?: ?[\dA-Z]{1,3})?)\b"  # an IBAN
)


def mask_personal_data(text: str) -> str:
    text = _IDS_WITH_LETTERS.sub("[MASKED:id]", _EMAIL.sub("[MASKED:email]", text))
    return _DIGITS.sub(
        lambda found: found[0] if _HARMLESS_DIGITS.fullmatch(found[0]) else "[MASKED:number]", text
    )
