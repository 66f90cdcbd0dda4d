"""A decision covers what the page showed, and nothing that arrived after it was drawn."""

import hashlib

from django.http import HttpRequest

from memories.models import Memory
from projects.errors import Conflict


def fingerprint(memory: Memory, doubts: object) -> str:
    """For a form's `shown` field: the memory's words, and what was said against them."""
    return hashlib.sha256(repr((memory.content_hash, doubts)).encode()).hexdigest()[:16]


def require_as_shown(request: HttpRequest, memory: Memory, doubts: object) -> None:
    if request.POST.get("shown") not in (None, fingerprint(memory, doubts)):
        raise Conflict(
            "Its text or what is reported of it has changed since this page was drawn, "
            "so nothing was done. Read it again."
        )
