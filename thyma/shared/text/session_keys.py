"""A Thyma-Session header may hold a secret, so only its digest is ever stored."""

import hashlib
import re

_PREFIX = "sha256-"
_DIGEST = re.compile(rf"{_PREFIX}([0-9a-f]{{64}})")


def session_key(header: str) -> str:
    """The same for a header and for its `session_digest`."""
    if digest := _DIGEST.fullmatch(header):
        return digest[1]
    return hashlib.sha256(header.encode()).hexdigest()


def session_digest(header: str) -> str:
    """A header that names the same session, and can be written to disk."""
    return _PREFIX + session_key(header)
