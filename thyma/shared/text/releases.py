"""Comparing version numbers, such as 0.9.2 and 0.10.0."""

import re


def _numbers(release: str) -> list[int]:
    return [int(part) for part in re.findall(r"[0-9]{1,9}", release)[:3]]


def is_newer(release: str, than: str) -> bool:
    return _numbers(release) > _numbers(than)
