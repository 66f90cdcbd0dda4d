"""The memories of a local copy that are about an error."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress

from thyma.shared.guard.error_match import ErrorMatcher
from thyma.shared.json_type import Json


def about_error(lines: Iterable[bytes], error_lines: Sequence[str]) -> list[Json]:
    matcher = ErrorMatcher(error_lines)
    candidates = []
    for line in lines:
        if matcher.may_match(line.decode(errors="replace")):
            with suppress(ValueError):
                candidates.append(json.loads(line))
    return matcher.best_first(candidates)
