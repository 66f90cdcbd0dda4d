"""My Inbox, each agent's Inbox tab, and the buttons that make and cancel requests."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from agents.models import Agent
from inbox import reading, requests, sending
from inbox.access import Inbox, access_inbox, access_recipient, access_thread, own_inbox, people_of
from inbox.delivery import mailbox_of
from inbox.intents import interpret
from inbox.models import Intent, Message, RequestKind, Thread
from inbox.schemas import RequestOut, describe_messages, describe_threads
from projects.access import Actor, Caller, access_project
from projects.errors import NotFound, Refusal
from projects.validation import Redactor
from thyma.shared.text.display import listed
from thyma_web.streams.subscriptions import Subscription, event_stream
from thyma_web.views.base import (
    PAGE_SIZE,
    account_page,
    mark_succeeded,
    project_page,
    project_url,
    refusals_shown_on,
    render_page,
    status_of,
    success_response,
)
from thyma_web.views.forms import TextField, posted
from thyma_web.workflows.tidying import ask_agents_with_full_files

SEND_AS = [
    ("", "As understood"),
    (Intent.MESSAGE, "A plain message"),
    (Intent.TIDY, "A request to tidy"),
    (Intent.COMPACT, "A request to compact"),
    (Intent.CUES, "A request for cues"),
    (Intent.FIND, "A search of memories"),
    (Intent.OPEN, "A memory to open"),
]


class MessageForm(forms.Form):
    to = forms.CharField(
        widget=forms.TextInput(
            {
                "list": "recipients",
                "autocomplete": "off",
                "spellcheck": "false",
                "placeholder": "An agent, a person, or coordinator",
            }
        )
    )
    text = TextField(label="Message")
    intent = forms.TypedChoiceField(
        label="Send as", required=False, choices=SEND_AS, coerce=Intent, empty_value=None
    )


def _cursor(request: HttpRequest, name: str) -> int | None:
    typed = request.GET.get(name, "")
    return int(typed) if typed.isascii() and typed.isdigit() and len(typed) < 19 else None


def _mail(request: HttpRequest, inbox: Inbox, thread: Thread | None) -> dict[str, Any]:
    """Template context for the thread list and the open thread, whose messages become read."""
    context: dict[str, Any] = {"thread": thread, "owner": inbox.mailbox}
    if thread:
        shown, has_earlier = reading.thread_messages(inbox, thread, _cursor(request, "earlier"))
        reading.mark_read(inbox, [each.public_id for each in shown])
        context |= {"has_earlier": has_earlier, "entries": _entries(inbox, shown)}
    if not inbox.is_observer:
        reading.record_use(inbox)
    threads = reading.recent_threads(
        inbox,
        limit=PAGE_SIZE + 1,
        before=_cursor(request, "before"),
        unread_only="unread" in request.GET,
    )
    return context | {
        "threads": describe_threads(inbox, threads[:PAGE_SIZE]),
        "older": threads[PAGE_SIZE - 1].last.pk if len(threads) > PAGE_SIZE else None,
        "unread": reading.unread_count(inbox),
    }


def _entries(inbox: Inbox, messages: list[Message]) -> list[dict[str, Any]]:
    """Each message, and whether it is the one that carries its request's card."""
    first_about = {each.request_id: each for each in reversed(messages) if each.request_id}
    return [
        {
            "message": described,
            "is_own": message.sender_id == inbox.mailbox.pk,
            "has_card": message in first_about.values(),
        }
        for message, described in zip(messages, describe_messages(inbox, messages), strict=True)
    ]


def _sent_message(sent: sending.Sent) -> str:
    if sent.redacted:
        return f"Sent. Secrets were redacted: {', '.join(sent.redacted)}."
    return "Sent."


def _send_new(request: HttpRequest, actor: Actor, form: MessageForm) -> HttpResponse | None:
    if form.is_bound:
        actor.require_write()
    if form.is_valid():
        with refusals_shown_on(form):
            typed = form.cleaned_data
            sent = sending.send(actor, typed["to"], typed["text"], intent=typed["intent"])
            thread = access_thread(own_inbox(actor), sent.message_id)
            return success_response(
                request, _sent_message(sent), to=project_url(actor, "thread", thread)
            )
    return None


def _example_relay(actor: Actor) -> list[Agent]:
    """The coordinator and another agent, if the project has both."""
    pair = list(actor.project.agents.filter(archived_at=None).order_by("-is_coordinator", "id")[:2])
    return pair if len(pair) == 2 and pair[0].is_coordinator else []


@project_page
def my_inbox(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = MessageForm(posted(request), initial={"to": request.GET.get("to", "")})
    return _send_new(request, actor, form) or render_page(
        request,
        actor,
        "inbox/mine.html",
        status=status_of(form),
        form=form,
        is_composing="to" in request.GET or form.is_bound,
        relay=_example_relay(actor),
        people=people_of(actor).exclude(pk=actor.user.pk).order_by("username"),
        **_mail(request, own_inbox(actor), None),
    )


@project_page
def my_thread(request: HttpRequest, actor: Actor, thread_id: str) -> HttpResponse:
    inbox = own_inbox(actor)
    thread = access_thread(inbox, thread_id)
    others = sending.correspondents(inbox, thread)
    form = MessageForm(posted(request), initial={"to": others[0].address if others else ""})
    if form.is_bound:
        actor.require_write()
    if form.is_valid():
        with refusals_shown_on(form):
            # Send to the recipient in the form, even if somebody else has written since.
            typed = form.cleaned_data
            sent = sending.send(
                actor, typed["to"], typed["text"], intent=typed["intent"], thread_id=thread_id
            )
            here = project_url(actor, "thread", thread)
            return (
                success_response(request, _sent_message(sent), to=here)
                if sent.redacted
                else mark_succeeded(redirect(here), here)
            )
    mail = _mail(request, inbox, thread)
    return render_page(
        request, actor, "inbox/mine.html", status=status_of(form), form=form, others=others, **mail
    )


@project_page
def agent_inbox(
    request: HttpRequest, actor: Actor, agent: str, thread_id: str = ""
) -> HttpResponse:
    inbox = access_inbox(actor, agent)
    thread = access_thread(inbox, thread_id) if thread_id else None
    form = MessageForm(posted(request), initial={"to": inbox.mailbox.address})
    return _send_new(request, actor, form) or render_page(
        request,
        actor,
        "inbox/agent.html",
        status=status_of(form),
        agent=inbox.mailbox.agent,
        form=form,
        is_composing="to" in request.GET or form.is_bound,
        pending=[RequestOut.of(each) for each in reading.pending_requests(inbox)],
        **_mail(request, inbox, thread),
    )


@require_POST
@project_page
def preview(request: HttpRequest, actor: Actor) -> HttpResponse:
    """How the composer's message would be understood."""
    form = MessageForm(request.POST)
    context: dict[str, Any] = {}
    if form.is_valid():
        typed = form.cleaned_data
        try:
            holder = access_recipient(actor, typed["to"])
            context["recipient"] = mailbox_of(actor.project, holder)
            if typed["text"].strip():
                text = sending.clean_text(typed["text"], Redactor())
                context["interpretation"] = interpret(actor, holder, text, typed["intent"])
        except Refusal as refusal:
            context["problem"] = refusal.page_message
    return render(request, "inbox/preview.html", context)


@require_safe
@account_page
def changes(request: HttpRequest, caller: Caller, project: str) -> HttpResponse:
    """Server-sent events: one per inbox change, on which the page reloads its content."""
    inbox = access_inbox(access_project(caller, project), request.GET.get("agent", ""))
    event = f"data: {inbox.mailbox.version}\n\n"
    if "text/event-stream" not in request.headers.get("Accept", ""):
        return HttpResponse(event, content_type="text/plain")
    return event_stream(event, Subscription(inbox.mailbox.pk, inbox.mailbox.version))


@require_safe
@account_page
def unread(request: HttpRequest, caller: Caller, project: str) -> HttpResponse:
    """The menu's unread badge. Polling it changes neither the current project nor `used_at`."""
    count = reading.unread_by_person(access_project(caller, project))
    return render(request, "inbox/badge.html", {"unread": count})


@require_POST
@project_page
def ask_agent(request: HttpRequest, actor: Actor, agent: str, kind: str) -> HttpResponse:
    if kind not in RequestKind.values:
        raise NotFound("An agent can be asked to tidy or to compact.")
    actor.require_write()
    # Check the plan first: an error here is clearer than a request that is recorded as failed.
    requests.require_plan(actor.project, kind)
    asked = "was asked already" if sending.ask(actor, agent, kind).joined else f"is asked to {kind}"
    return success_response(request, f"{agent} {asked}. My Inbox shows its progress.")


@require_POST
@project_page
def ask_full_files(request: HttpRequest, actor: Actor) -> HttpResponse:
    if names := [agent.name for agent in ask_agents_with_full_files(actor)]:
        return success_response(
            request, f"Asked {listed(names)} to tidy. My Inbox shows their progress."
        )
    return success_response(request, "No memory file is nearly full.")


@require_POST
@project_page
def cancel(request: HttpRequest, actor: Actor, request_id: str) -> HttpResponse:
    requests.cancel_request(actor, request_id)
    return success_response(request, "The request is cancelled.")
