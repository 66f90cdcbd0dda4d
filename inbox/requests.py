"""The life cycle of a request. Each state change notifies those who asked for it."""

from collections.abc import Sequence
from datetime import timedelta

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from agents.access import require_acting_as
from agents.models import Agent
from inbox.access import access_outbox, access_request
from inbox.delivery import changing_inbox, mailbox_of, notify_changed, post_message
from inbox.models import (
    PENDING,
    WAITING,
    Message,
    MessageKind,
    Request,
    RequestKind,
    RequestState,
    Thread,
)
from projects.access import Actor
from projects.errors import Conflict, Forbidden, ProRequired
from projects.models import Project
from projects.plans.entitlements import require_pro
from projects.validation import Redactor, check_not_blank, check_size
from thyma.shared.text.limits import MESSAGE_BYTES

_FEATURE_NAMES = {
    RequestKind.TIDY: "Tidying a memory file",
    RequestKind.COMPACT: "Compacting memories",
    RequestKind.CUES: "Adding cues",
}


def pending_request(agent: Agent, kind: str) -> Request | None:
    return agent.requests.filter(PENDING, kind=kind).first()


def require_plan(project: Project, kind: str) -> None:
    require_pro(project, _FEATURE_NAMES[RequestKind(kind)])


def plan_refusal(project: Project, kind: str) -> str:
    """The reason why the project's plan forbids this kind of request, or "" if it is allowed."""
    try:
        require_plan(project, kind)
    except ProRequired as refusal:
        return refusal.message
    return ""


def asking_messages(request: Request) -> list[Message]:
    """The first message that asked for the request, per thread and sender."""
    messages = request.messages.filter(kind=MessageKind.MESSAGE, intent=request.kind)
    first = messages.order_by("thread", "sender", "id").distinct("thread", "sender")
    return list(first.select_related("thread", "sender"))


def notify_participants(request: Request) -> None:
    parties = request.messages.values_list("sender", "recipient")
    notify_changed(mailbox_id for pair in parties for mailbox_id in pair)


def post_to_agent(request: Request, kind: MessageKind, thread: Thread | None = None) -> Message:
    mailbox = mailbox_of(request.agent.project, request.agent)
    if thread is None and (earlier := request.messages.filter(recipient=mailbox).first()):
        thread = earlier.thread
    return post_message(thread, mailbox, kind=kind, request=request)


def _post_to_askers(request: Request, kind: MessageKind, *, closed_by: int | None = None) -> None:
    for message in asking_messages(request):
        if message.sender and message.sender.agent_id != request.agent_id:
            handled = message.sender_id == closed_by
            post_message(
                message.thread, message.sender, kind=kind, request=request, handled=handled
            )


def close(
    request: Request, state: RequestState, outcome: str = "", *, closed_by: int | None = None
) -> Request:
    """Close the request and tell those who asked for it. Call inside `changing_inbox`.

    The outcome does not count as unread for the mailbox `closed_by`.
    """
    request.state, request.outcome, request.closed_at = state, outcome, timezone.now()
    request.save()
    # Textless messages only prompted this work and are now moot. Those with text stay unread.
    prompts = request.messages.filter(WAITING, text="").exclude(kind=MessageKind.OUTCOME)
    prompts.update(handled=True)
    _post_to_askers(request, MessageKind.OUTCOME, closed_by=closed_by)
    notify_participants(request)
    return request


def open_request(agent: Agent, kind: str) -> Request:
    """Open a request from Thyma itself, or return the one that is already pending."""
    with changing_inbox(agent.project_id):
        if pending := pending_request(agent, kind):
            return pending
        request = agent.requests.create(kind=kind)
        post_to_agent(request, MessageKind.REQUEST)
        return request


def finish_request(
    agent: Agent,
    kind: str,
    *,
    summary: str,
    memory_ids: Sequence[str] = (),
    state: RequestState = RequestState.DONE,
) -> Request | None:
    """Close the pending request. Only workflows that saw what happened call this."""
    with changing_inbox(agent.project_id):
        request = pending_request(agent, kind)
        if request is None:
            return None
        request.memory_ids = list(memory_ids)
        return close(request, state, summary)


def withdraw_request(agent: Agent, kind: str) -> Request | None:
    """Cancel a request that only Thyma made."""
    with changing_inbox(agent.project_id):
        request = pending_request(agent, kind)
        if request is None or request.askers.exists():
            return None
        return close(request, RequestState.CANCELLED, "It is no longer needed.")


def decline_request(actor: Actor, request_id: str, reason: str) -> Request:
    return _close_as_agent(actor, request_id, RequestState.DECLINED, reason, "reason")


def fail_request(actor: Actor, request_id: str, error: str) -> Request:
    return _close_as_agent(actor, request_id, RequestState.FAILED, error, "error")


def _close_as_agent(
    actor: Actor, request_id: str, state: RequestState, why: str, field: str
) -> Request:
    actor.require_write()
    check_size(why, f"The {field}", MESSAGE_BYTES)
    check_not_blank(why, field)
    why = Redactor().clean(why.strip(), field)
    with changing_inbox(actor.project.pk):
        request = access_request(actor, request_id)
        require_acting_as(actor, request.agent)
        _require_pending(request)
        return close(request, state, why)


def cancel_request(actor: Actor, request_id: str, *, sender: str = "") -> Request:
    """Any person may cancel a request, and an agent one that it asked for."""
    mine = access_outbox(actor, sender).mailbox
    with changing_inbox(actor.project.pk):
        request = access_request(actor, request_id)
        if mine.agent and not request.askers.contains(mine):
            raise Forbidden(
                f"{mine} did not ask for this, so it cannot cancel it. "
                f"{request.agent} can decline it: `thyma reply {request} REASON --decline`."
            )
        _require_pending(request)
        delivered = request.messages.filter(
            recipient__agent=request.agent, delivered_at__isnull=False
        )
        close(request, RequestState.CANCELLED, f"Cancelled by {mine}.", closed_by=mine.pk)
        request.messages.filter(WAITING, intent=request.kind).update(handled=True)
        if delivered.exists() and mine.agent != request.agent:
            post_to_agent(request, MessageKind.OUTCOME)
        return request


def _require_pending(request: Request) -> None:
    if not request.is_pending:
        raise Conflict(f"{request} is already {request.state}.", code="request_closed")


def mark_seen(requests: QuerySet[Request]) -> None:
    """Call inside `changing_inbox`."""
    for request in requests.filter(state=RequestState.OPEN):
        request.state, request.seen_at = RequestState.SEEN, timezone.now()
        request.save(update_fields=["state", "seen_at"])
        notify_participants(request)


def follow_up_requests() -> None:
    """Send one reminder for each unseen request, and fail those that the plan no longer allows."""
    overdue = timezone.now() - timedelta(minutes=settings.REMIND_AFTER_MINUTES)
    due = Request.objects.filter(state=RequestState.OPEN, reminded_at=None, created_at__lt=overdue)
    pending = Request.objects.filter(PENDING)
    for project in Project.objects.filter(agents__requests__in=pending).distinct():
        refusals = {kind: plan_refusal(project, kind) for kind in RequestKind.values}
        forbidden = pending.filter(kind__in=[kind for kind in refusals if refusals[kind]])
        # Read under the lock, so that two overlapping runs remind once.
        with changing_inbox(project.pk):
            for request in forbidden.filter(agent__project=project):
                close(request, RequestState.FAILED, refusals[request.kind])
            for request in due.filter(agent__project=project):
                request.reminded_at = timezone.now()
                request.save(update_fields=["reminded_at"])
                post_to_agent(request, MessageKind.REMINDER)
                _post_to_askers(request, MessageKind.REMINDER)
