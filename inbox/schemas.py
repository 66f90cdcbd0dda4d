"""Schemas for mail in the API, MCP and dashboard. Fields may be added, never renamed or removed."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, Field

from inbox import reading
from inbox.access import Inbox
from inbox.answers import readable_memories
from inbox.models import Intent, Mailbox, Message, MessageKind, Request, RequestKind, RequestState
from inbox.sending import Sent
from inbox.system_messages import text_of
from memories.models import Memory, MemoryType
from projects.access import Actor
from thyma.shared.text.display import shorten

EXCERPT_LENGTH = 600
MAX_LINKED_MEMORIES = 20
RECENT_THREADS = 5


class PartyOut(BaseModel):
    name: str
    kind: Literal["person", "agent", "thyma"]
    last_active_at: datetime | None = None

    @classmethod
    def of(cls, mailbox: Mailbox | None) -> Self:
        if mailbox is None:
            return cls(name="Thyma", kind="thyma")
        return cls(
            name=str(mailbox),
            kind="agent" if mailbox.agent_id else "person",
            last_active_at=mailbox.last_active_at,
        )


class FileSize(BaseModel):
    bytes: int
    lines: int
    fullness: float | None = Field(description="The used fraction of its tightest limit")


class TidiedFile(BaseModel):
    name: str
    machine: str
    before: FileSize
    after: FileSize
    moved: int


class RequestOut(BaseModel):
    id: str
    kind: RequestKind
    agent: str
    agent_last_active_at: datetime | None
    state: RequestState
    asked_by: list[PartyOut]
    outcome: str | None = Field(description="What was done, the reason to decline, or the error")
    files: list[TidiedFile]
    memory_ids: list[str] = Field(description="The memories that the work made")
    created_at: datetime
    seen_at: datetime | None
    reminded_at: datetime | None
    closed_at: datetime | None

    @classmethod
    def of(cls, request: Request) -> Self:
        askers = [PartyOut.of(each) for each in request.askers.all()] or [PartyOut.of(None)]
        derived = {
            "id": request.public_id,
            "agent": request.agent.name,
            "agent_last_active_at": request.agent.mailbox.last_active_at,
            "asked_by": askers,
            "outcome": request.outcome or None,
        }
        return cls.model_validate(vars(request) | derived)


class LinkedMemory(BaseModel):
    id: str
    agent: str
    type: MemoryType
    title: str | None
    when: str | None
    text: str
    is_excerpt: bool
    is_trashed: bool

    @classmethod
    def of(cls, memory: Memory, *, in_full: bool) -> Self:
        is_excerpt = not in_full and len(memory.text) > EXCERPT_LENGTH
        return cls(
            id=memory.public_id,
            agent=memory.agent.name,
            type=MemoryType(memory.type),
            title=memory.title or None,
            when=memory.when or None,
            text=shorten(memory.text, EXCERPT_LENGTH) if is_excerpt else memory.text,
            is_excerpt=is_excerpt,
            is_trashed=not memory.is_live,
        )


class MessageOut(BaseModel):
    id: str
    thread: str
    cursor: int = Field(description="Increases in commit order within a project")
    kind: MessageKind
    intent: Intent
    sender: PartyOut
    recipient: PartyOut
    text: str
    request: RequestOut | None
    memories: list[LinkedMemory] = Field(description="Their current text, if you may see them")
    status: str = Field(description="sent, delivered, read, or handled without its recipient")
    created_at: datetime
    delivered_at: datetime | None
    read_at: datetime | None


def _linked_ids(message: Message) -> list[str]:
    if message.kind == MessageKind.OUTCOME and message.request:
        return message.request.memory_ids[:MAX_LINKED_MEMORIES]
    return message.memory_ids


def describe_messages(inbox: Inbox, messages: Sequence[Message]) -> list[MessageOut]:
    readable = readable_memories(inbox, (each for m in messages for each in _linked_ids(m)))

    def describe(message: Message) -> MessageOut:
        linked = dict.fromkeys(readable[each] for each in _linked_ids(message) if each in readable)
        return MessageOut(
            id=message.public_id,
            thread=message.thread.public_id,
            cursor=message.pk,
            kind=MessageKind(message.kind),
            intent=Intent(message.intent),
            sender=PartyOut.of(message.sender),
            recipient=PartyOut.of(message.recipient),
            text=text_of(message, len(linked)),
            request=RequestOut.of(message.request) if message.request else None,
            memories=[LinkedMemory.of(m, in_full=message.intent == Intent.OPEN) for m in linked],
            status=message.status,
            created_at=message.created_at,
            delivered_at=message.delivered_at,
            read_at=message.read_at,
        )

    return [describe(message) for message in messages]


class ThreadSummaryOut(BaseModel):
    id: str
    subject: str = Field(description="The start of its first message")
    correspondent: PartyOut
    count: int
    unread: int
    last: MessageOut
    request: RequestOut | None


def describe_threads(
    inbox: Inbox, threads: Sequence[reading.ThreadSummary]
) -> list[ThreadSummaryOut]:
    latest = describe_messages(inbox, [each.last for each in threads])
    return [
        ThreadSummaryOut(
            id=last.thread,
            subject=shorten(text_of(each.first, 0)[:1000], 120),
            correspondent=PartyOut.of(
                each.first.recipient if each.first.sender == inbox.mailbox else each.first.sender
            ),
            count=each.count,
            unread=each.unread,
            last=last,
            request=RequestOut.of(each.request) if each.request else None,
        )
        for each, last in zip(threads, latest, strict=True)
    ]


class InboxOut(BaseModel):
    owner: PartyOut
    messages: list[MessageOut] = Field(description=f"The oldest {reading.BATCH} that are unread")
    unread: int
    withheld: int = Field(description="Unread, from other people to an agent that you do not run")
    requests: list[RequestOut] = Field(description="Pending, for this agent to do")
    threads: list[ThreadSummaryOut] = Field(description=f"The latest {RECENT_THREADS}")

    @classmethod
    def of(cls, inbox: Inbox, waiting: reading.PendingMail) -> Self:
        return cls(
            owner=PartyOut.of(inbox.mailbox),
            messages=describe_messages(inbox, waiting.messages),
            unread=waiting.unread,
            withheld=inbox.withheld_count(),
            requests=[RequestOut.of(each) for each in waiting.requests],
            threads=describe_threads(inbox, reading.recent_threads(inbox, limit=RECENT_THREADS)),
        )


class SentOut(MessageOut):
    answer: MessageOut | None = Field(description="Thyma's answer to a find or open message")
    joined: bool = Field(description="Whether its request was pending already")
    redacted: list[str]

    @classmethod
    def of(cls, actor: Actor, sent: Sent) -> Self:
        both = Message.objects.filter(public_id__in=[sent.message_id, sent.answer_id])
        messages = list(reading.with_parties(both).order_by("id"))
        outbox = Inbox(actor, messages[0].sender or messages[0].recipient)
        message, *answers = describe_messages(outbox, messages)
        answer = answers[0] if answers else None
        return cls(**dict(message), answer=answer, joined=sent.joined, redacted=sent.redacted)
