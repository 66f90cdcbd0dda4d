"""Notices about an agent's unread mail. They name senders and commands, never message text."""

from collections.abc import Sequence

from agents.models import Agent
from inbox.access import Inbox
from inbox.delivery import mailbox_of
from inbox.models import WAITING, Mailbox, Message, Request
from inbox.reading import BATCH, mark_delivered, pending_requests
from inbox.requests import plan_refusal
from projects import sql
from projects.access import Actor
from thyma.shared.text.display import counted, listed, one_line
from thyma.shared.text.mail import command_for, describe_withheld, describe_work

MAX_NAMES = 3

# Raw SQL because every briefing runs it, and the ORM takes longer to build it than to run it.
_HAS_PENDING = f"""
    SELECT EXISTS (
        SELECT FROM {Message._meta.db_table}
        WHERE recipient_id = (SELECT id FROM {Mailbox._meta.db_table} WHERE agent_id = %s)
            AND read_at IS NULL AND NOT handled AND (delivered_at IS NULL OR %s)
    ) OR %s AND EXISTS (
        SELECT FROM {Request._meta.db_table}
        WHERE agent_id = %s AND state IN ('open', 'seen')
    )
"""


def _has_pending(agent: Agent, *, include_delivered: bool) -> bool:
    ((has_pending,),) = sql.rows(
        _HAS_PENDING, [agent.pk, include_delivered, include_delivered, agent.pk]
    )
    return bool(has_pending)


def notice_lines(
    actor: Actor, agent: Agent | None, *, deliver: bool = True, only_new: bool = False
) -> list[str]:
    """Describe the agent's unread messages and pending requests.

    With `only_new`, return nothing unless at least one message is undelivered.
    """
    if agent is None or not _has_pending(agent, include_delivered=not only_new):
        return []

    inbox = Inbox(actor, mailbox_of(actor.project, agent))
    waiting = inbox.received().filter(WAITING)
    rows = list(waiting.order_by("id").values_list("pk", "sender", "request", "delivered_at"))
    requests = pending_requests(inbox)
    lines = [
        _request_line(request)
        for request in requests
        if not plan_refusal(actor.project, request.kind)
    ]
    request_ids = {request.pk for request in requests}
    if senders := [sender for _, sender, request, _ in rows if request not in request_ids]:
        lines.append(_mail_line(agent, senders))
    if not only_new and (withheld := inbox.withheld_count()):
        lines.append(describe_withheld(withheld, agent.name))
    undelivered = [key for key, _, _, delivered_at in rows if delivered_at is None]
    if deliver and undelivered and not inbox.is_observer:
        mark_delivered(actor, waiting.filter(pk__lte=undelivered[-1]))
    return lines


def waiting_ids(actor: Actor, agent: Agent) -> tuple[list[str], list[str]]:
    """The IDs of the unread messages and pending requests that `notice_lines` would mention."""
    if not _has_pending(agent, include_delivered=True):
        return [], []
    inbox = Inbox(actor, mailbox_of(actor.project, agent))
    newest = inbox.received().filter(WAITING).order_by("-id")[:BATCH]
    requests = [r for r in pending_requests(inbox) if not plan_refusal(actor.project, r.kind)]
    return list(newest.values_list("public_id", flat=True)), [each.public_id for each in requests]


def _label(mailbox: Mailbox | None) -> str:
    if mailbox is None:
        return "Thyma"
    return f"{one_line(str(mailbox))} ({'agent' if mailbox.agent_id else 'person'})"


def _request_line(request: Request) -> str:
    askers = listed([_label(each) for each in request.askers.all()] or ["Thyma"], MAX_NAMES)
    name = request.agent.name
    return (
        f"{askers} asked you to {describe_work(request.kind, 'your')}. "
        f"Run `{command_for(request.kind, name)}`, or see `thyma inbox {name}`."
    )


def _mail_line(agent: Agent, sender_ids: Sequence[int | None]) -> str:
    distinct = list(dict.fromkeys(sender_ids))
    known = Mailbox.objects.select_related("agent", "user").in_bulk([*filter(None, distinct)])
    senders = listed([_label(known.get(each)) for each in distinct], MAX_NAMES)
    unread = counted(len(sender_ids), "unread message")
    return f"{unread} from {senders}. Run `thyma inbox {agent}`."
