"""Commands for messages and requests."""

import math
import time

import click

from thyma.cli.base import command, echo_err, emit, project_option, read_text, server
from thyma.cli.describe import warn_of_secrets
from thyma.cli.options import check_duration
from thyma.shared.errors import ThymaError, Unreachable
from thyma.shared.json_type import Json
from thyma.shared.text import mail
from thyma.shared.text.durations import parse_duration

# Shorter than the HTTP client's read timeout.
POLL_SECONDS = 25
RECONNECT_SECONDS = 1

from_option = click.option(
    "--from", "sender", metavar="AGENT", help="The sender. [default: THYMA_AGENT, else you]"
)
as_option = click.option(
    "--as",
    "intent",
    type=click.Choice(["message", "tidy", "compact", "cues", "find", "open"]),
    help="Set the intent, instead of detecting it.",
)


@project_option
@command
@click.argument("agent", required=False)
@click.option("--wait", is_flag=True, help="Block until there is unread mail.")
@click.option("--timeout", metavar="AGE", callback=check_duration, help="Wait at most 30s, 10m, …")
@click.option("--peek", is_flag=True, help="Leave the messages unread.")
def inbox(agent: str | None, wait: bool, timeout: str | None, peek: bool) -> None:
    """Read an agent's unread messages and pending requests.

    Without AGENT, it reads THYMA_AGENT's inbox, or else your own. If nothing is unread, it lists
    the latest threads. `--wait` survives a restart of the server.

    \b
    Examples:
      thyma inbox impl_api
      thyma inbox impl_api --wait --timeout 10m
    """
    api = server()
    found = api.get(api.project_path("inbox"), agent=agent)
    if (wait or timeout) and not found["messages"]:
        if found["withheld"]:
            echo_err(mail.describe_withheld(found["withheld"], found["owner"]["name"]))
        seconds = parse_duration(timeout).total_seconds() if timeout else math.inf
        found = _wait_for_mail(agent, time.monotonic() + seconds)
        api = server()
    emit(found, mail.describe_inbox(found))
    # Mark them read only after printing, so that a crash loses nothing.
    if found["messages"] and not peek:
        read = {"agent": agent, "ids": [message["id"] for message in found["messages"]]}
        api.post(api.project_path("inbox", "read"), read)


def _wait_for_mail(agent: str | None, deadline: float) -> Json:
    is_down = False
    while True:
        wait_seconds = math.ceil(max(0, min(POLL_SECONDS, deadline - time.monotonic())))
        try:
            api = server()
            found: Json = api.get(api.project_path("inbox"), agent=agent, wait=wait_seconds)
        except Unreachable as error:
            if time.monotonic() >= deadline:
                raise
            if not is_down:
                echo_err(f"{error.message} Still waiting.")
            is_down = True
            time.sleep(RECONNECT_SECONDS)
            continue
        is_down = False
        if found["messages"] or time.monotonic() >= deadline:
            return found


def _show_sent(sent: Json) -> None:
    warn_of_secrets(sent)
    emit(sent, mail.describe_sent(sent))
    if sent["request"] and sent["request"]["state"] == "failed":
        raise ThymaError(sent["request"]["outcome"], code="request_failed")


@project_option
@command
@click.argument("to")
@click.argument("text")
@from_option
@as_option
@click.option("--dry-run", is_flag=True, help="Show the detected intent, and send nothing.")
def send(to: str, text: str, sender: str | None, intent: str | None, dry_run: bool) -> None:
    """Send a message to an agent, a person, or `coordinator`.

    A message that asks to tidy a memory file becomes a tracked request. Thyma itself answers one
    that asks to find or open a memory. Anything else is delivered as it is.

    \b
    Examples:
      thyma send impl_api "The staging database is back" --from lead
      thyma send impl_api "Move your long memory entries into Thyma memories."
      thyma send coordinator "Ask impl_api to tidy its memory file."
      thyma send impl_api "Find the rule we saved about scheduler merges."
    """
    api = server()
    body = {"to": to, "text": read_text(text), "from": sender, "intent": intent}
    if dry_run:
        preview = api.post_idempotent(api.project_path("messages", "preview"), body)
        emit(preview, preview["summary"])
    else:
        _show_sent(api.post(api.project_path("messages"), body))


@project_option
@command
@click.argument("message_id", metavar="ID")
@click.argument("text")
@click.option("--from", "sender", metavar="AGENT", help="The sender. [default: the recipient]")
@as_option
@click.option("--decline", is_flag=True, help="Decline the request; TEXT is the reason.")
@click.option("--failed", is_flag=True, help="The request's work failed; TEXT is the error.")
def reply(
    message_id: str, text: str, sender: str | None, intent: str | None, decline: bool, failed: bool
) -> None:
    """Answer a message, a thread or a request.

    A reply never completes a request. Only the work itself does, such as a run of `thyma tidy`.

    \b
    Examples:
      thyma reply thyma-msg-7k2m9qx4td "Merged, thanks"
      thyma reply thyma-req-4td7k2m9qx "A rebase is under way" --decline
    """
    if decline + failed + (intent is not None) > 1:
        raise click.UsageError("Give only one of --decline, --failed and --as.")
    api = server()
    if decline or failed:
        action, field = ("decline", "reason") if decline else ("fail", "error")
        closed = api.post(
            api.project_path("requests", message_id, action), {field: read_text(text)}
        )
        emit(closed, mail.describe_request(closed))
    else:
        body = {"text": read_text(text), "from": sender, "intent": intent}
        _show_sent(api.post(api.project_path("messages", message_id, "reply"), body))


@project_option
@command
@click.argument("agent")
@click.argument("kind", type=click.Choice(["tidy", "compact", "cues"]))
@from_option
def ask(agent: str, kind: str, sender: str | None) -> None:
    """Ask an agent to tidy its memory file, compact its memories, or give them cues.

    The request is tracked until the work is reported. Asking twice makes one request.

    \b
    Examples:
      thyma ask impl_api tidy
      thyma ask impl_api compact --from lead
    """
    api = server()
    body = {"agent": agent, "kind": kind, "from": sender}
    _show_sent(api.post(api.project_path("requests"), body))


@project_option
@command
@click.argument("thread_id", metavar="ID")
@click.option("--agent", help="Whose inbox holds it. [default: THYMA_AGENT, else yours]")
def thread(thread_id: str, agent: str | None) -> None:
    """Show a whole thread, with what was delivered and read.

    ID is that of the thread, or of a message or request in it.

    \b
    Examples:
      thyma thread thyma-msg-7k2m9qx4td --agent lead
    """
    api = server()
    path = api.project_path("threads", thread_id)
    found = api.get(path, agent=agent)
    while found["has_earlier"]:
        earlier = api.get(path, agent=agent, before=found["messages"][0]["cursor"])
        found = earlier | {"messages": earlier["messages"] + found["messages"]}
    requests_by_id = {
        each["request"]["id"]: each["request"] for each in found["messages"] if each["request"]
    }
    parts = [mail.describe_message(each, with_status=True) for each in found["messages"]]
    parts += (
        mail.describe_request(each) for each in requests_by_id.values() if not each["closed_at"]
    )
    emit(found, "\n\n".join(parts))


@project_option
@command
@click.argument("agent", required=False)
@click.option("--pending", is_flag=True, help="Only those that are open or seen.")
@click.option("--limit", type=int, metavar="N", help="At most N requests. [default: 20]")
@click.option("--cancel", metavar="ID", help="Cancel this request.")
def requests(agent: str | None, pending: bool, limit: int | None, cancel: str | None) -> None:
    """List requests and their states, newest first, or cancel one.

    \b
    Examples:
      thyma requests impl_api --pending
      thyma requests --cancel thyma-req-4td7k2m9qx
    """
    api = server()
    if cancel is not None:
        found = {"requests": [api.post(api.project_path("requests", cancel, "cancel"))]}
    else:
        found = api.get(api.project_path("requests"), agent=agent, pending=pending, limit=limit)
    emit(found, "\n\n".join(map(mail.describe_request, found["requests"])) or "No requests.")
