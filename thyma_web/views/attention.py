"""Collects the alerts for the "Needs attention" panel on a project's home page."""

from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta

from django.db.models import F
from django.utils import timezone

from memories import search
from projects.access import Actor
from projects.models import Token
from projects.tokens import tokens_reaching
from thyma.shared.text.display import counted
from thyma_web.views import plans, procedures, review
from thyma_web.views.alert import Alert
from thyma_web.views.base import project_url

_EXPIRY_WARNING = timedelta(days=7)


def _keyword_only(actor: Actor) -> Iterator[Alert]:
    if search.is_keyword_only():
        yield Alert("Search works by keyword alone just now. `thyma status` says why.")


def _expiring_tokens(actor: Actor) -> Iterator[Alert]:
    now = timezone.now()
    expiring = Token.objects.filter(
        revoked_at=None,
        last_used_at__isnull=False,
        expires_at__range=(now, now + _EXPIRY_WARNING),
        # Do not warn about tokens that were created to be short-lived.
        created_at__lt=F("expires_at") - _EXPIRY_WARNING,
    )
    # There are seldom any, and the query for who may see them is slow to build.
    if expiring.exists() and (count := tokens_reaching(actor).filter(pk__in=expiring).count()):
        text = f"{counted(count, 'token')} in use will expire within a week."
        yield Alert(text, project_url(actor, "tokens"), "See tokens")


# The most urgent first. Before them come those of the memory files, which the page also lists.
SOURCES: list[Callable[[Actor], Iterable[Alert]]] = [
    review.alerts,
    procedures.alerts,
    _expiring_tokens,
    plans.alerts,
    _keyword_only,
]


def other_alerts(actor: Actor) -> list[Alert]:
    return [alert for source in SOURCES for alert in source(actor)]
