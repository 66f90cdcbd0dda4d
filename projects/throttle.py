"""Limits on repeated attempts, shared by every web process through Postgres."""

import math
from datetime import timedelta

from django.conf import settings
from django.db import connection
from django.http import HttpRequest
from django.utils import timezone

from projects.errors import Throttled
from projects.models import Throttle

_COUNT_ATTEMPT = """
    INSERT INTO projects_throttle AS old (key, attempts, resets_at) VALUES (%(key)s, 1, %(end)s)
    ON CONFLICT (key) DO UPDATE SET
        attempts = CASE WHEN old.resets_at <= %(now)s THEN 1 ELSE old.attempts + 1 END,
        resets_at = CASE WHEN old.resets_at <= %(now)s THEN %(end)s ELSE old.resets_at END
    RETURNING attempts, resets_at
"""


def count_attempt(key: str, *, limit: int, window: timedelta, what: str) -> None:
    """Count an attempt, and raise past the limit. Call outside a transaction that may roll back."""
    now = timezone.now()
    with connection.cursor() as cursor:
        cursor.execute(_COUNT_ATTEMPT, {"key": key[:200], "now": now, "end": now + window})
        attempts, resets_at = cursor.fetchone()
    if attempts > limit:
        wait = math.ceil((resets_at - now).total_seconds())
        raise Throttled(f"Too many {what}. Try again in {wait} seconds.", retry_after=wait)


def reset_attempts(key: str) -> None:
    Throttle.objects.filter(key=key[:200]).delete()


def client_address(request: HttpRequest) -> str:
    """The client's IP address. Only X-Forwarded-For entries added by trusted proxies are used."""
    forwarded = request.headers.get("X-Forwarded-For", "")
    hops = [hop.strip() for hop in forwarded.split(",") if hop.strip()]
    if 0 < settings.TRUSTED_PROXIES <= len(hops):
        return hops[-settings.TRUSTED_PROXIES]
    return str(request.META.get("REMOTE_ADDR", ""))
