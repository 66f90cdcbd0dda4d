"""Access rules for inboxes: which mailbox a caller may read or send from, and which messages."""

from dataclasses import dataclass
from functools import cached_property

from django.db.models import Q, QuerySet

from agents.access import access_own_agent, name_key, not_found_with_suggestions, runs_agent
from agents.models import Agent
from agents.writes import ensure_agent
from inbox.delivery import mailbox_of
from inbox.models import WAITING, Mailbox, Message, Request, Thread
from projects.access import Actor
from projects.errors import Forbidden, NotFound
from projects.models import User
from projects.validation import quoted
from thyma.shared.text import ids

COORDINATOR = "coordinator"


@dataclass(frozen=True)
class Inbox:
    """A mailbox, filtered to the messages that one caller may see."""

    actor: Actor
    mailbox: Mailbox

    @property
    def is_observer(self) -> bool:
        """Whether the caller only views an agent's inbox, and so marks nothing as read."""
        if self.mailbox.agent_id in (None, self.actor.bound_agent_id):
            return False
        return self.actor.token is None or not self.actor.can_write

    @cached_property
    def is_run_by_another_member(self) -> bool:
        """Whether the token acts as an agent that a different project member runs."""
        agent = self.mailbox.agent
        if agent is None or self.is_observer:
            return False
        return not runs_agent(self.actor, agent)

    def _may_receive(self) -> Q:
        if not self.is_run_by_another_member:
            return Q()
        # A request made with a button has no text, and every member can see requests anyway.
        return Q(sender__user=None) | Q(sender__user=self.actor.user) | Q(text="")

    def messages(self) -> QuerySet[Message]:
        mine, user = self.mailbox, self.actor.user
        if mine.agent_id is None:
            return Message.objects.filter(Q(sender=mine) | Q(recipient=mine))
        if self.is_observer:
            sent, received = Q(recipient__user=None), Q(sender__user=None)
            if self.actor.is_person:
                sent, received = sent | Q(recipient__user=user), received | Q(sender__user=user)
        else:
            # Any member can act as any agent, so hide what the agent sent to people through other
            # members' tokens.
            sent, received = Q(recipient__user=None) | Q(author=user), self._may_receive()
        return Message.objects.filter(Q(sent, sender=mine) | Q(received, recipient=mine))

    def received(self) -> QuerySet[Message]:
        if self.is_observer:
            return self.messages().filter(recipient=self.mailbox)
        return Message.objects.filter(self._may_receive(), recipient=self.mailbox)

    def withheld_count(self) -> int:
        """Count the unread messages that are hidden because another member runs the agent."""
        if not self.is_run_by_another_member:
            return 0
        return self.mailbox.received.filter(WAITING).exclude(self._may_receive()).count()


def acting_agent_name(actor: Actor, agent_name: str = "") -> str:
    """The name of the agent that the caller acts as, or "" if the caller acts as a person."""
    bound = actor.token.agent if actor.token else None
    name = agent_name or (bound.name if bound else actor.agent_name)
    if not (name or actor.is_person):
        raise Forbidden("A narrowed token cannot speak or read as a person. Name an agent.")
    return name


def own_inbox(actor: Actor) -> Inbox:
    return Inbox(actor, mailbox_of(actor.project, actor.user))


def access_inbox(actor: Actor, agent_name: str = "") -> Inbox:
    name = acting_agent_name(actor, agent_name)
    if not name:
        return own_inbox(actor)
    return Inbox(actor, mailbox_of(actor.project, access_own_agent(actor, name)))


def access_outbox(actor: Actor, agent_name: str = "") -> Inbox:
    """The sender's inbox. An unknown agent is created by its first message."""
    actor.require_write()
    name = acting_agent_name(actor, agent_name)
    return Inbox(
        actor, mailbox_of(actor.project, ensure_agent(actor, name) if name else actor.user)
    )


def people_of(actor: Actor) -> QuerySet[User]:
    return User.objects.filter(memberships__project=actor.project, is_active=True)


def access_recipient(actor: Actor, typed: str) -> Agent | User:
    """Find an agent, a person or `coordinator`. If a name is ambiguous, "@" picks the person."""
    name = typed.strip().removeprefix("@")
    agent = actor.project.agents.filter(key=name_key(name)).first()
    if agent and not typed.strip().startswith("@"):
        return agent
    if found := people_of(actor).filter(username__iexact=name).first() or agent:
        return found
    if name.lower().removeprefix("the ") == COORDINATOR:
        if coordinator := actor.project.agents.filter(is_coordinator=True).first():
            return coordinator
        raise NotFound(
            f"{actor.project.name} has no coordinator.",
            advice="An owner names one with `thyma agents --coordinator NAME`.",
            on_page="An owner names one on that agent's Settings tab.",
            code="no_coordinator",
        )
    names = {name_key(each.username): each.username for each in people_of(actor)}
    names |= dict(actor.project.agents.values_list("key", "name"))
    message = f"No agent or person named {quoted(name)} in {actor.project.name}."
    raise not_found_with_suggestions(names, name, message, code="recipient_not_found")


def access_thread(inbox: Inbox, typed_id: str) -> Thread:
    """The thread with this ID, or the one that holds this message or request."""
    typed = typed_id.strip().strip("`").lower()
    if typed.startswith(ids.REQUEST):
        named = Q(request__public_id=typed)
    elif typed.startswith(ids.MESSAGE):
        named = Q(public_id=typed)
    else:
        named = Q(thread__public_id=ids.normalise_id(ids.THREAD, typed))
    if message := inbox.messages().filter(named).select_related("thread").last():
        return message.thread
    raise missing_message(typed_id)


def missing_message(typed_id: str) -> NotFound:
    return NotFound(
        f"No message or thread {quoted(typed_id)} in this inbox.",
        advice="`thyma inbox` lists them.",
        code="message_not_found",
    )


def visible_requests(actor: Actor) -> QuerySet[Request]:
    """All the project's requests, or for an agent's token, those it made or received."""
    requests = Request.objects.filter(agent__project=actor.project).select_related("agent")
    if own := actor.bound_agent_id:
        asked = Request.objects.filter(askers__agent=own)
        return requests.filter(Q(agent=own) | Q(pk__in=asked))
    return requests


def access_request(actor: Actor, typed_id: str) -> Request:
    """The request with this ID, or the one that this message is about."""
    typed = typed_id.strip().strip("`").lower()
    if typed.startswith(ids.MESSAGE):
        named = Q(messages__public_id=typed)
    else:
        named = Q(public_id=ids.normalise_id(ids.REQUEST, typed))
    if request := visible_requests(actor).filter(named).first():
        return request
    raise NotFound(
        f"No request {quoted(typed_id)}.",
        advice="`thyma requests` lists them.",
        code="request_not_found",
    )
