"""Streams and long polls that hold no thread and no database connection while they wait.

A view responds at once, and marks its response with `subscribe`. `LongPollingMiddleware` keeps the
connection open, waits for the mailbox to change, and runs the same request again. So every delivery
passes through Django's authentication, and a revoked token gets nothing more.
"""

import json
from dataclasses import asdict, dataclass

from django.http import HttpResponse

HEADER = "thyma-subscription"


@dataclass(frozen=True)
class Subscription:
    mailbox: int
    # Read before anything else, so that a change made meanwhile is noticed.
    version: int
    # A long poll's timeout. None means a stream, which stays open.
    seconds: float | None = None
    # Where a stream resumes, and whether it already has more to send.
    cursor: int = 0
    is_behind: bool = False


def subscribe(response: HttpResponse, subscription: Subscription) -> HttpResponse:
    response[HEADER] = json.dumps(asdict(subscription))
    return response


def event_stream(events: str, subscription: Subscription) -> HttpResponse:
    response = HttpResponse(f"retry: 1000\n{events}", content_type="text/event-stream")
    response["Cache-Control"] = "no-store"
    response["X-Accel-Buffering"] = "no"
    return subscribe(response, subscription)
