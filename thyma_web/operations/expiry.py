"""Retention periods for logs and short-lived rows, and the deletion of expired ones."""

import time
from datetime import timedelta
from typing import Any

from django.contrib.sessions.models import Session
from django.db.models import QuerySet
from django.utils import timezone

from memories.models import BriefingLog, Serving, WarningLog
from memories.models.serving import LOG_RETENTION
from memories.upkeep import change_notices
from memories.upkeep.pruning import SECONDS_PER_RUN
from projects.models import AccountLink, IdempotencyKey, Invitation, Throttle

IDEMPOTENCY_KEYS = timedelta(days=30)
BATCH = 5000


def expired_rows() -> list[QuerySet[Any]]:
    now = timezone.now()
    return [
        Session.objects.filter(expire_date__lt=now),
        AccountLink.objects.filter(expires_at__lt=now),
        Invitation.objects.filter(expires_at__lt=now),
        Throttle.objects.filter(resets_at__lt=now),
        IdempotencyKey.objects.filter(project=None, created_at__lt=now - IDEMPOTENCY_KEYS),
        change_notices.expired_change_notices(),
        Serving.objects.filter(served_at__lt=now - LOG_RETENTION),
        BriefingLog.objects.filter(created_at__lt=now - LOG_RETENTION),
        WarningLog.objects.filter(created_at__lt=now - LOG_RETENTION),
    ]


def delete_expired() -> bool:
    """Delete expired rows. Returns True if time ran out before all were deleted."""
    deadline = time.monotonic() + SECONDS_PER_RUN
    for rows in expired_rows():
        while batch := list(rows.values_list("pk", flat=True)[:BATCH]):
            if time.monotonic() > deadline:
                return True
            rows.filter(pk__in=batch).delete()
    return False
