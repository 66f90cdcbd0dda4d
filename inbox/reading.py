"""Reading an inbox, and recording delivery and read receipts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from django.db.models import Count, Max, Min, Q, QuerySet
from django.db.models.functions import Coalesce, Now
from django.utils import timezone

from agents.sessions import ACTIVITY_PRECISION
from inbox.access import Inbox
from inbox.delivery import changing_inbox, notify_changed
from inbox.models import PENDING, WAITING, Mailbox, Message, Request, Thread
from inbox.requests import mark_seen
from projects.access import Actor

BATCH = 50
THREAD_PAGE = 200

_ASKERS = ("askers__agent", "askers__user")


@dataclass(frozen=True)
class PendingMail:
    # The oldest of the unread messages.
    messages: list[Message]
    unread: int
    requests: list[Request]


@dataclass(frozen=True)
class ThreadSummary:
    first: Message
    last: Message
    count: int
    unread: int
    # The latest request that the thread asked for or was given.
    request: Request | None


def with_parties(messages: QuerySet[Message]) -> QuerySet[Message]:
    """Load the related rows that `describe_messages` needs, in a fixed number of queries."""
    parties = (
        f"{role}__{holder}" for role in ("sender", "recipient") for holder in ("agent", "user")
    )
    related = messages.select_related("thread", *parties)
    return related.prefetch_related(
        "request__agent__mailbox", *(f"request__{path}" for path in _ASKERS)
    )


def with_askers(requests: QuerySet[Request]) -> QuerySet[Request]:
    return requests.select_related("agent__mailbox").prefetch_related(*_ASKERS)


def unread_count(inbox: Inbox) -> int:
    return inbox.received().filter(WAITING).count()


def unread_by_person(actor: Actor) -> int:
    """The count for the menu's badge. Takes one query and does not create a mailbox."""
    mine = Q(recipient__project=actor.project, recipient__user=actor.user)
    return Message.objects.filter(mine, WAITING).count()


def pending_requests(inbox: Inbox) -> list[Request]:
    agent = inbox.mailbox.agent
    return list(with_askers(agent.requests.filter(PENDING)).order_by("id")) if agent else []


def collect(inbox: Inbox) -> PendingMail:
    """Fetch pending mail and mark it delivered. It stays unread until `mark_read`."""
    unread = unread_count(inbox)
    oldest = with_parties(inbox.received().filter(WAITING)).order_by("id")[:BATCH]
    messages = list(oldest) if unread else []
    _record_delivery(inbox, messages)
    return PendingMail(messages, max(unread, len(messages)), pending_requests(inbox))


def received_after(inbox: Inbox, cursor: int) -> list[Message]:
    later = inbox.received().filter(pk__gt=cursor, handled=False)
    messages = list(with_parties(later).order_by("id")[:BATCH])
    _record_delivery(inbox, messages)
    return messages


def starting_cursor(inbox: Inbox) -> int:
    """Where a new stream begins: just before the oldest unread message."""
    # In this order, a message that arrives between the two queries is found by the second.
    newest = inbox.received().aggregate(key=Max("id", default=0))["key"]
    oldest_unread = inbox.received().filter(WAITING).aggregate(key=Min("id"))["key"]
    return int(oldest_unread - 1 if oldest_unread else newest)


def _record_delivery(inbox: Inbox, messages: Sequence[Message]) -> None:
    if inbox.is_observer:
        return
    record_use(inbox)
    if undelivered := [message for message in messages if message.delivered_at is None]:
        mark_delivered(
            inbox.actor, Message.objects.filter(pk__in=[each.pk for each in undelivered])
        )
        for message in undelivered:
            message.delivered_at = timezone.now()


def record_use(inbox: Inbox) -> None:
    mailbox, now = inbox.mailbox, timezone.now()
    if mailbox.used_at is None or now - mailbox.used_at > ACTIVITY_PRECISION:
        with changing_inbox(mailbox.project_id):
            Mailbox.objects.filter(pk=mailbox.pk).update(used_at=now)


def mark_delivered(actor: Actor, messages: QuerySet[Message]) -> None:
    with changing_inbox(actor.project.pk):
        undelivered = messages.filter(delivered_at=None)
        notify_changed(undelivered.values_list("sender", flat=True).distinct())
        undelivered.update(delivered_at=timezone.now())


def mark_read(inbox: Inbox, message_ids: Iterable[str]) -> int:
    """Mark messages as read, and any requests that they carry as seen."""
    return _mark_read(inbox, Q(public_id__in=list(message_ids)))


def mark_thread_read(inbox: Inbox, thread: Thread, through: int | None = None) -> int:
    return _mark_read(inbox, Q(thread=thread) & (Q(pk__lte=through) if through else Q()))


def _mark_read(inbox: Inbox, which: Q) -> int:
    unread = inbox.received().filter(which, WAITING)
    if inbox.is_observer or not unread.exists():
        return 0
    with changing_inbox(inbox.actor.project.pk):
        notify_changed([inbox.mailbox.pk, *unread.values_list("sender", flat=True).distinct()])
        if agent := inbox.mailbox.agent:
            mark_seen(agent.requests.filter(pk__in=unread.values("request")))
        return unread.update(read_at=Now(), delivered_at=Coalesce("delivered_at", Now()))


def recent_threads(
    inbox: Inbox, *, limit: int, before: int | None = None, unread_only: bool = False
) -> list[ThreadSummary]:
    """Newest first. `before` is the cursor of a thread's last message."""
    rows = (
        inbox.messages()
        .values("thread")
        .annotate(
            first=Min("id"),
            last=Max("id"),
            count=Count("id"),
            unread=Count("id", filter=WAITING & Q(recipient=inbox.mailbox)),
            asked=Max("id", filter=Q(request__isnull=False)),
        )
    )
    if before is not None:
        rows = rows.filter(last__lt=before)
    if unread_only:
        rows = rows.filter(unread__gt=0)
    page = list(rows.order_by("-last")[:limit])
    keys = {key for row in page for key in (row["first"], row["last"], row["asked"]) if key}
    loaded = with_parties(Message.objects.all()).in_bulk(keys)
    return [
        ThreadSummary(
            first=loaded[row["first"]],
            last=loaded[row["last"]],
            count=row["count"],
            unread=row["unread"],
            request=loaded[row["asked"]].request if row["asked"] else None,
        )
        for row in page
    ]


def thread_messages(
    inbox: Inbox, thread: Thread, before: int | None = None
) -> tuple[list[Message], bool]:
    """The thread's latest messages, oldest first, and whether there are earlier ones."""
    messages = inbox.messages().filter(thread=thread)
    if before is not None:
        messages = messages.filter(pk__lt=before)
    latest = list(with_parties(messages).order_by("-id")[: THREAD_PAGE + 1])
    return latest[:THREAD_PAGE][::-1], len(latest) > THREAD_PAGE
