"""Hashing the Thyma-Session header. It may hold a secret, so only its digest is stored."""

import hashlib
import re

_PREFIX = "sha256-"
_DIGEST = re.compile(rf"{_PREFIX}([0-9a-f]{{64}})")


def session_key(header: str) -> str:
    """The key of a session, which is the same for a header and for its `session_digest`."""
    if digest := _DIGEST.fullmatch(header):
        return digest[1]
    return hashlib.sha256(header.encode()).hexdigest()


def session_digest(header: str) -> str:
    """An equivalent header value that is safe to write to disk."""
    return _PREFIX + session_key(header)
