"""Sending, replying and asking. Messages work on every plan."""

from dataclasses import dataclass, field

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from agents.access import access_agent
from agents.models import Agent
from inbox import requests
from inbox.access import (
    Inbox,
    access_outbox,
    access_recipient,
    access_request,
    access_thread,
    missing_message,
    people_of,
)
from inbox.answers import find_memories
from inbox.delivery import changing_inbox, mailbox_of, post_message
from inbox.intents import Interpretation, describe_request, interpret
from inbox.models import Intent, Mailbox, Message, MessageKind, Request, RequestState, Thread
from inbox.reading import mark_read, mark_thread_read
from projects.access import Actor
from projects.errors import Conflict
from projects.models import User
from projects.validation import Redactor, check_not_blank, check_size
from thyma.shared.text import ids
from thyma.shared.text.limits import MESSAGE_BYTES


@dataclass(frozen=True)
class Sent:
    message_id: str
    answer_id: str | None = None
    # Whether the request was pending before this message asked for it.
    joined: bool = False
    redacted: list[str] = field(default_factory=list)


def clean_text(text: str, redactor: Redactor) -> str:
    check_size(text, "The message", MESSAGE_BYTES, "Shorten it, or send a memory's ID instead.")
    check_not_blank(text, "The message")
    return redactor.clean(text.replace("\r\n", "\n").strip("\n").rstrip(), "text")


@transaction.atomic
def send(
    actor: Actor,
    to: str,
    text: str,
    *,
    sender: str = "",
    intent: Intent | None = None,
    thread_id: str = "",
) -> Sent:
    outbox = access_outbox(actor, sender)
    thread = access_thread(outbox, thread_id) if thread_id else None
    return _send(outbox, access_recipient(actor, to), thread, text, intent)


@transaction.atomic
def ask(actor: Actor, agent_name: str, kind: str, *, sender: str = "") -> Sent:
    """Send a request without text, as the dashboard's buttons and `thyma ask` do."""
    outbox = access_outbox(actor, sender)
    agent = access_agent(actor, agent_name)
    interpretation = Interpretation(
        Intent(kind), describe_request(actor, agent, kind), agent, is_whole_message=True
    )
    with changing_inbox(actor.project.pk):
        return _send_request(
            outbox, mailbox_of(actor.project, agent), None, "", interpretation, agent
        )


@transaction.atomic
def reply(
    actor: Actor, typed_id: str, text: str, *, sender: str = "", intent: Intent | None = None
) -> Sent:
    """Reply to a message, thread or request. The sender defaults to the agent it was sent to."""
    actor.require_write()
    typed = typed_id.strip().strip("`").lower()
    outbox = access_outbox(actor, sender or _addressed_agent(actor, typed))
    thread = access_thread(outbox, typed_id)
    original = outbox.messages().filter(public_id=typed).first()
    request = access_request(actor, typed) if typed.startswith(ids.REQUEST) else None
    if original and original.sender is None:
        request = original.request
    if request and request.agent == outbox.mailbox.agent:
        return _reply_to_askers(outbox, request, text)
    other = original.sender if original else None
    if other in (None, outbox.mailbox):
        other = next(iter(correspondents(outbox, thread)), None)
    if other is None:
        if (latest := outbox.received().filter(thread=thread).last()) and latest.request:
            return _reply_to_askers(outbox, latest.request, text)
        raise missing_message(typed_id)
    sent = _send(outbox, mailbox_owner(actor, other), thread, text, intent)
    if original:
        mark_read(outbox, [original.public_id])
    else:
        mark_thread_read(outbox, thread)
    return sent


def _addressed_agent(actor: Actor, typed: str) -> str:
    """The agent that received this message or request, or "" if the caller names its own agent."""
    if actor.bound_agent_id or actor.agent_name:
        return ""
    agents = actor.project.agents
    if typed.startswith(ids.REQUEST):
        agent = agents.filter(requests__public_id=typed).first()
    else:
        agent = agents.filter(mailbox__received__public_id=typed).first()
    return agent.name if agent else ""


def correspondents(inbox: Inbox, thread: Thread) -> list[Mailbox]:
    """The other parties to a thread's messages, latest first. A reply goes to the first."""
    # Thyma delivers an agent's reason for declining, but an answer to it is for that agent.
    declined = Q(kind=MessageKind.OUTCOME, request__state=RequestState.DECLINED)
    written = inbox.messages().filter(Q(kind=MessageKind.MESSAGE) | declined, thread=thread)
    parties = written.order_by("-id").values_list("sender", "recipient", "request__agent__mailbox")
    others = dict.fromkeys(
        recipient if sender == inbox.mailbox.pk else sender or decliner
        for sender, recipient, decliner in parties
    )
    found = Mailbox.objects.select_related("agent", "user").in_bulk(others)
    return [found[each] for each in others if each in found]


def mailbox_owner(actor: Actor, mailbox: Mailbox) -> Agent | User:
    if holder := mailbox.agent or people_of(actor).filter(pk=mailbox.user_id or 0).first():
        return holder
    raise Conflict(f"{mailbox} has left {actor.project.name}.", code="recipient_left")


def _reply_to_askers(outbox: Inbox, request: Request, text: str) -> Sent:
    redactor = Redactor()
    text = clean_text(text, redactor)
    with changing_inbox(outbox.actor.project.pk):
        replies = [
            _post_from(outbox, each.thread, each.sender, text=text)
            for each in requests.asking_messages(request)
            if each.sender
        ]
        if not replies:
            raise Conflict(
                "Thyma itself asked for this, so nobody would read a reply. "
                f"Do it, or decline it: `thyma reply {request} REASON --decline`.",
                code="nobody_asked",
            )
        mark_read(outbox, request.messages.values_list("public_id", flat=True))
    return Sent(replies[0].public_id, redacted=redactor.kinds)


def _send(
    outbox: Inbox, to: Agent | User, thread: Thread | None, text: str, intent: Intent | None
) -> Sent:
    actor, redactor = outbox.actor, Redactor()
    text = clean_text(text, redactor)
    interpretation = interpret(actor, to, text, intent)
    memory_ids, is_certain = list(interpretation.memory_ids), True
    if interpretation.intent == Intent.FIND:
        asked = to if isinstance(to, Agent) else None
        sender = outbox.mailbox.agent
        memory_ids, is_certain = find_memories(actor, sender, asked, interpretation.topic)

    with changing_inbox(actor.project.pk):
        recipient = mailbox_of(actor.project, to)
        if interpretation.agent:
            sent = _send_request(
                outbox, recipient, thread, text, interpretation, interpretation.agent
            )
            return Sent(sent.message_id, joined=sent.joined, redacted=redactor.kinds)
        # If the search is in doubt, leave the message unread: the agent may know the answer.
        handled = interpretation.is_whole_message and is_certain
        message = _post_from(
            outbox, thread, recipient, text=text, intent=interpretation.intent, handled=handled
        )
        if interpretation.intent == Intent.MESSAGE:
            return Sent(message.public_id, redacted=redactor.kinds)
        answer = post_message(
            message.thread,
            outbox.mailbox,
            kind=MessageKind.ANSWER,
            intent=interpretation.intent,
            memory_ids=memory_ids,
            handled=True,
        )
        return Sent(message.public_id, answer.public_id, redacted=redactor.kinds)


def _send_request(
    outbox: Inbox,
    recipient: Mailbox,
    thread: Thread | None,
    text: str,
    interpretation: Interpretation,
    agent: Agent,
) -> Sent:
    kind, mine = interpretation.intent, outbox.mailbox
    refusal = requests.plan_refusal(outbox.actor.project, kind)
    pending = requests.pending_request(agent, kind)
    mailbox_of(outbox.actor.project, agent)  # `RequestOut` expects the agent to have one.
    request = pending or agent.requests.create(kind=kind)
    earlier = request.messages.filter(sender=mine, recipient=recipient, intent=kind).first()
    if earlier and not text and not refusal:
        return Sent(earlier.public_id, joined=True)

    relayed = recipient.agent != agent
    request.askers.add(mine)
    message = _post_from(
        outbox,
        thread or (earlier.thread if earlier else None),
        recipient,
        text=text,
        intent=kind,
        request=request,
        handled=interpretation.is_whole_message and bool(relayed or refusal or earlier),
    )
    if refusal:
        requests.close(request, RequestState.FAILED, refusal, closed_by=mine.pk)
    elif relayed and not pending:
        requests.post_to_agent(request, MessageKind.REQUEST, message.thread)
    return Sent(message.public_id, joined=pending is not None)


def _post_from(
    outbox: Inbox, thread: Thread | None, recipient: Mailbox, **fields: object
) -> Message:
    Mailbox.objects.filter(pk=outbox.mailbox.pk).update(used_at=timezone.now())
    return post_message(
        thread, recipient, sender=outbox.mailbox, author=outbox.actor.user, **fields
    )
