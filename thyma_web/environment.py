"""Settings come from the environment, then from what `thyma up` saved in the home."""

import json
import os
from collections.abc import Callable
from difflib import get_close_matches
from functools import cache
from typing import TypeVar

from django.core.exceptions import ImproperlyConfigured

from thyma.shared.home import server_settings_file

T = TypeVar("T")
_known_names: set[str] = set()


@cache
def _saved() -> dict[str, str]:
    path = server_settings_file()
    try:
        return dict(json.loads(path.read_text(encoding="utf-8")))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, TypeError) as error:
        raise ImproperlyConfigured(f"Cannot read {path}: {error}") from None


def text(name: str, default: str = "") -> str:
    _known_names.add(name)
    return os.environ.get(name) or _saved().get(name) or default


def parsed(name: str, parse: Callable[[str], T], default: str, expected: str) -> T:
    try:
        return parse(text(name, default))
    except (ValueError, KeyError, ImproperlyConfigured):
        # The value stays out of the message: it may hold a password.
        raise ImproperlyConfigured(f"{name} must be {expected}.") from None


def checked(name: str, is_valid: Callable[[str], object], default: str, expected: str) -> str:
    def check(value: str) -> str:
        if value and not is_valid(value):
            raise ValueError(name)
        return value

    return parsed(name, check, default, expected)


def number(name: str, default: int, *, minimum: int, maximum: int) -> int:
    expected = f"a whole number from {minimum} to {maximum}"
    return int(
        checked(name, lambda value: minimum <= int(value) <= maximum, str(default), expected)
    )


def choice(name: str, *choices: str) -> str:
    """The first is the default."""
    expected = f"one of {', '.join(choices)}"
    return checked(name, lambda value: value.lower() in choices, choices[0], expected).lower()


def flag(name: str, default: bool = False) -> bool:
    words = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}
    return parsed(name, lambda value: words[value.lower()], str(default), "true or false")


def items(name: str) -> list[str]:
    return [item.strip() for item in text(name).split(",") if item.strip()]


def reject_unknown_settings() -> None:
    """Call after reading all settings. A misspelt name in the file would otherwise be ignored."""
    for name in sorted(_saved().keys() - _known_names):
        similar = get_close_matches(name.upper(), _known_names, n=1, cutoff=0.85)
        advice = (
            f"Did you mean {similar[0]}?" if similar else "Remove it, or set it in the environment."
        )
        raise ImproperlyConfigured(
            f"{name} is not a known setting in {server_settings_file()}. {advice}"
        )
