"""Replace secrets in text with `[REDACTED:kind]`, keeping the words around them.

`rules` finds secrets by their shape or by the syntax around them. `neighbours` finds the rest by
their randomness and the words nearby. Each pass takes time linear in the text.
"""

from typing import NamedTuple

from thyma.shared.text.redaction.neighbours import find_random_secrets
from thyma.shared.text.redaction.rules import find_known_secrets
from thyma.shared.text.redaction.values import Found, marker

# Nearly all text needs two passes, and a list of keys ten. The limit bounds the time.
_MAX_PASSES = 20


class Redacted(NamedTuple):
    text: str
    kinds: tuple[str, ...]


def redact(text: str) -> Redacted:
    """Replace every secret with a marker. Idempotent."""
    kinds: dict[str, None] = {}
    # A marker changes the context of the text beside it, which can reveal another secret.
    for _ in range(_MAX_PASSES):
        secrets = _merged([*find_known_secrets(text), *find_random_secrets(text)])
        if not secrets:
            return Redacted(text, tuple(kinds))
        kinds |= dict.fromkeys(secret.kind for secret in secrets)
        text = _masked(text, secrets)
    return Redacted(marker("secret"), ("secret",))


def redact_id(identifier: str) -> str:
    """Replace an ID that contains a secret with its hash, so that different IDs stay different."""
    if not redact(identifier).kinds:
        return identifier
    import hashlib  # Slow to import, and rarely needed.

    return f"redacted-{hashlib.sha256(identifier.encode(errors='replace')).hexdigest()[:20]}"


def _merged(found: list[Found]) -> list[Found]:
    """Sort by position and merge overlaps. A merged secret keeps the kind that was found first."""
    groups: list[tuple[int, int, int]] = []
    for rank, secret in sorted(enumerate(found), key=lambda each: each[1].start):
        if groups and secret.start < groups[-1][1]:
            start, end, first = groups[-1]
            groups[-1] = (start, max(end, secret.end), min(first, rank))
        else:
            groups.append((secret.start, secret.end, rank))
    return [Found(start, end, found[first].kind) for start, end, first in groups]


def _masked(text: str, secrets: list[Found]) -> str:
    pieces, position = [], 0
    for secret in secrets:
        pieces += [text[position : secret.start], marker(secret.kind)]
        position = secret.end
    return "".join(pieces) + text[position:]
