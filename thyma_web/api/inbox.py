"""Messages, threads and requests. Without `agent` or `from`, a route acts as the caller."""

from collections.abc import Callable
from typing import Annotated

from annotated_types import Interval
from django.http import HttpRequest, HttpResponse
from ninja import Router
from pydantic import BaseModel, ConfigDict, Field

from agents.access import access_agent, find_own_agent
from inbox import reading, requests, sending
from inbox.access import (
    access_inbox,
    access_recipient,
    access_request,
    access_thread,
    visible_requests,
)
from inbox.intents import interpret
from inbox.models import PENDING, Intent, Request, RequestKind
from inbox.notices import notice_lines
from inbox.schemas import (
    InboxOut,
    MessageOut,
    RequestOut,
    SentOut,
    ThreadSummaryOut,
    describe_messages,
    describe_threads,
)
from projects.access import Actor
from projects.errors import Invalid
from projects.validation import Redactor
from thyma.shared.text.display import terminal_safe_json
from thyma_web.api.auth import ProjectRef, actor_of
from thyma_web.api.idempotency import once
from thyma_web.api.parsing import Input, Limit
from thyma_web.streams.subscriptions import Subscription, event_stream, subscribe

router = Router(tags=["inbox"])

Seconds = Annotated[int, Interval(ge=0, le=300)]
Cursor = Annotated[int, Interval(ge=0, lt=2**63)]


@router.get("/inbox", response=InboxOut)
def collect(
    request: HttpRequest,
    response: HttpResponse,
    project: ProjectRef,
    agent: str = "",
    wait: Seconds = 0,
) -> InboxOut:
    """Unread messages and pending requests. With none unread, it waits up to `wait` seconds."""
    inbox = access_inbox(actor_of(request, project), agent)
    waiting = reading.collect(inbox)
    if wait and not waiting.messages:
        subscribe(response, Subscription(inbox.mailbox.pk, inbox.mailbox.version, seconds=wait))
    return InboxOut.of(inbox, waiting)


class NoticeOut(BaseModel):
    notice: str = Field(description="The lines that `context` would add; empty if nothing waits")


@router.get("/inbox/notice", response=NoticeOut)
def notice(
    request: HttpRequest,
    project: ProjectRef,
    agent: str,
    only_new: bool = False,
    deliver: bool = False,
) -> NoticeOut:
    """A short notice of pending mail. With `only_new`, it is empty unless some is undelivered."""
    actor = actor_of(request, project)
    lines = notice_lines(actor, find_own_agent(actor, agent), deliver=deliver, only_new=only_new)
    return NoticeOut(notice="\n".join(lines))


@router.get("/inbox/stream")
def stream(
    request: HttpRequest, project: ProjectRef, agent: str = "", after: Cursor | None = None
) -> HttpResponse:
    """Server-sent events: `message` for each one received, and `inbox` after any change.

    It starts at the oldest unread message, or past the cursor in `Last-Event-ID` or `after`.
    """
    inbox = access_inbox(actor_of(request, project), agent)
    if resumed := request.headers.get("Last-Event-ID"):
        if not (resumed.isascii() and resumed.isdigit() and len(resumed) < 19):
            raise Invalid("Last-Event-ID must be the `id` of an event from this stream.")
        after = int(resumed)
    cursor = reading.starting_cursor(inbox) if after is None else after
    messages = describe_messages(inbox, reading.received_after(inbox, cursor))
    events = [
        f"event: message\nid: {each.cursor}\ndata: {terminal_safe_json(each.model_dump_json())}\n\n"
        for each in messages
    ]
    cursor = messages[-1].cursor if messages else cursor
    unread = reading.unread_count(inbox)
    events.append(f'event: inbox\nid: {cursor}\ndata: {{"unread": {unread}}}\n\n')
    is_behind = len(messages) == reading.BATCH
    subscription = Subscription(
        inbox.mailbox.pk, inbox.mailbox.version, cursor=cursor, is_behind=is_behind
    )
    return event_stream("".join(events), subscription)


class ReadIn(Input):
    agent: str = ""
    ids: list[str] = Field(max_length=1000, description="Of messages")


class ReadOut(BaseModel):
    marked: int


@router.post("/inbox/read", response=ReadOut)
def mark_read(request: HttpRequest, project: ProjectRef, body: ReadIn) -> ReadOut:
    """Mark messages as read. Fetching does not, so a lost response loses no message."""
    inbox = access_inbox(actor_of(request, project), body.agent)
    return ReadOut(marked=reading.mark_read(inbox, body.ids))


class FromIn(Input):
    model_config = ConfigDict(populate_by_name=True)

    sender: str = Field("", alias="from", description="An agent that the token may act as")


class ReplyIn(FromIn):
    text: str
    intent: Intent | None = Field(None, description="Overrides how the text is understood")


class MessageIn(ReplyIn):
    to: str = Field(description="An agent, a person, or `coordinator`")


@router.post("/messages", response=SentOut)
def send(request: HttpRequest, project: ProjectRef, body: MessageIn) -> SentOut:
    """Send a message. Asking for a tidy opens a request; Thyma answers a find or open itself."""
    actor = actor_of(request, project)

    def act() -> sending.Sent:
        return sending.send(actor, body.to, body.text, sender=body.sender, intent=body.intent)

    return SentOut.of(actor, once(request, sending.Sent, act))


class PreviewOut(BaseModel):
    intent: Intent
    summary: str
    agent: str | None = Field(description="Whom a request would be for")


@router.post("/messages/preview", response=PreviewOut)
def preview(request: HttpRequest, project: ProjectRef, body: MessageIn) -> PreviewOut:
    """How a message would be understood. Nothing is sent."""
    actor = actor_of(request, project)
    text = sending.clean_text(body.text, Redactor())
    interpretation = interpret(actor, access_recipient(actor, body.to), text, body.intent)
    agent = interpretation.agent.name if interpretation.agent else None
    return PreviewOut(intent=interpretation.intent, summary=interpretation.summary, agent=agent)


@router.post("/messages/{message_id}/reply", response=SentOut)
def reply(request: HttpRequest, project: ProjectRef, message_id: str, body: ReplyIn) -> SentOut:
    """Reply as the recipient. Also accepts a thread or request ID. It does not close a request."""
    actor = actor_of(request, project)

    def act() -> sending.Sent:
        return sending.reply(actor, message_id, body.text, sender=body.sender, intent=body.intent)

    return SentOut.of(actor, once(request, sending.Sent, act))


class ThreadsOut(BaseModel):
    threads: list[ThreadSummaryOut]


@router.get("/threads", response=ThreadsOut)
def list_threads(
    request: HttpRequest,
    project: ProjectRef,
    agent: str = "",
    limit: Limit = 20,
    before: Cursor | None = None,
) -> ThreadsOut:
    """Newest first. For the next page, pass the last one's `last.cursor` as `before`."""
    inbox = access_inbox(actor_of(request, project), agent)
    threads = reading.recent_threads(inbox, limit=limit, before=before)
    return ThreadsOut(threads=describe_threads(inbox, threads))


class ThreadOut(BaseModel):
    id: str
    messages: list[MessageOut] = Field(description=f"The latest {reading.THREAD_PAGE}, in order")
    has_earlier: bool = Field(description="For those, pass the first one's cursor as `before`")


@router.get("/threads/{thread_id}", response=ThreadOut)
def show_thread(
    request: HttpRequest,
    project: ProjectRef,
    thread_id: str,
    agent: str = "",
    before: Cursor | None = None,
) -> ThreadOut:
    """Show a thread. Also accepts a message or request ID. It marks nothing as read."""
    inbox = access_inbox(actor_of(request, project), agent)
    thread = access_thread(inbox, thread_id)
    messages, has_earlier = reading.thread_messages(inbox, thread, before)
    described = describe_messages(inbox, messages)
    return ThreadOut(id=thread.public_id, messages=described, has_earlier=has_earlier)


class AskIn(FromIn):
    agent: str
    kind: RequestKind


@router.post("/requests", response=SentOut)
def ask(request: HttpRequest, project: ProjectRef, body: AskIn) -> SentOut:
    """Asking twice makes one request. On Free it is recorded as failed, with the plan's message."""
    actor = actor_of(request, project)

    def act() -> sending.Sent:
        return sending.ask(actor, body.agent, body.kind, sender=body.sender)

    return SentOut.of(actor, once(request, sending.Sent, act))


class RequestsOut(BaseModel):
    requests: list[RequestOut]


@router.get("/requests", response=RequestsOut)
def list_requests(
    request: HttpRequest,
    project: ProjectRef,
    agent: str = "",
    pending: bool = False,
    limit: Limit = 20,
) -> RequestsOut:
    """Newest first. `agent` selects the requests addressed to that agent."""
    actor = actor_of(request, project)
    found = reading.with_askers(visible_requests(actor)).order_by("-id")
    if agent:
        found = found.filter(agent=access_agent(actor, agent))
    if pending:
        found = found.filter(PENDING)
    return RequestsOut(requests=[RequestOut.of(each) for each in found[:limit]])


@router.get("/requests/{request_id}", response=RequestOut)
def show_request(request: HttpRequest, project: ProjectRef, request_id: str) -> RequestOut:
    return RequestOut.of(access_request(actor_of(request, project), request_id))


def _close(request: HttpRequest, actor: Actor, act: Callable[[], Request]) -> RequestOut:
    return RequestOut.of(access_request(actor, once(request, str, lambda: act().public_id)))


class DeclineIn(Input):
    reason: str


@router.post("/requests/{request_id}/decline", response=RequestOut)
def decline(
    request: HttpRequest, project: ProjectRef, request_id: str, body: DeclineIn
) -> RequestOut:
    """Close the request because the agent will not do it."""
    actor = actor_of(request, project)
    return _close(request, actor, lambda: requests.decline_request(actor, request_id, body.reason))


class FailIn(Input):
    error: str


@router.post("/requests/{request_id}/fail", response=RequestOut)
def fail(request: HttpRequest, project: ProjectRef, request_id: str, body: FailIn) -> RequestOut:
    """Close the request because the agent tried and failed."""
    actor = actor_of(request, project)
    return _close(request, actor, lambda: requests.fail_request(actor, request_id, body.error))


@router.post("/requests/{request_id}/cancel", response=RequestOut)
def cancel(request: HttpRequest, project: ProjectRef, request_id: str, body: FromIn) -> RequestOut:
    """Any person may cancel a request, and an agent one that it asked for."""
    actor = actor_of(request, project)
    return _close(
        request, actor, lambda: requests.cancel_request(actor, request_id, sender=body.sender)
    )
