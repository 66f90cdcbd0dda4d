"""Commands that pair a machine, and list and revoke paired ones."""

import socket
import time
from dataclasses import replace
from pathlib import Path

import click

from thyma.cli.base import (
    command,
    echo_err,
    emit,
    on_terminal,
    project_option,
    server,
    suggest,
    table,
)
from thyma.client import config
from thyma.client.connection import require_safe_channel, setting
from thyma.client.http import Api, Refused, normalise_url, segment
from thyma.client.project_file import find_project_file
from thyma.shared.errors import ThymaError, Unreachable
from thyma.shared.json_type import Json
from thyma.shared.text import ids
from thyma.shared.text.display import since
from thyma.shared.text.redaction import redact

SLOW_DOWN_SECONDS = 5
MAX_INTERVAL_SECONDS = 30


@command
@click.argument("url")
@click.option("--name", help="What to call this machine. [default: its host name]")
@click.option("--project", metavar="NAME", help="The project to suggest. [default: this folder's]")
@click.option("--allow-http", is_flag=True, help="Send the token unencrypted to another host.")
@click.option("--replace-login", is_flag=True, help="Give up this machine's login to that server.")
def pair(
    url: str, name: str | None, project: str | None, allow_http: bool, replace_login: bool
) -> None:
    """Connect another machine of yours, by a short code (Pro).

    You approve the code, in the dashboard or on a connected machine. This machine then acts as
    you in that project. A new teammate needs `thyma invite` instead.

    \b
    Examples:
      thyma pair https://thyma.example.com
      thyma pair http://127.0.0.1:8470 --name build-box
    """
    url = normalise_url(url)
    known = config.server_at(url) or config.Server(url, token="")
    if known.is_local:
        raise ThymaError(
            f"{url} is this machine's own Thyma. Run `thyma pair` on the other machine.",
            code="own_server",
        )
    known = replace(known, allow_http=allow_http or known.allow_http)
    require_safe_channel(known)
    file = find_project_file(Path.cwd())
    wanted = project or setting("THYMA_PROJECT") or (file.project_id if file else None)
    user = logged_in_user(current_token(replace(known, token=known.token_for(wanted))))
    if user and not replace_login:
        raise ThymaError(
            f"This machine is logged in to {url} as {user}, for all of {user}'s projects, so it "
            "needs no pairing. For another project, ask its owner to run `thyma invite`. "
            "To give up that login and pair instead, add --replace-login.",
            code="logged_in",
        )

    api = Api(url, None)
    machine = socket.gethostname()[:64] if name is None else name
    started = api.post("/pairings", {"machine": machine, "project": wanted})
    echo_err(
        f"Your code is {started['user_code']}\n\n"
        f"Approve it yourself, at {started['verification_uri_complete']}\n"
        f"or, on a machine of yours, with: thyma machine approve {started['user_code']}\n"
        "This machine will act as whoever approves it. If you have no account there, ask an\n"
        "owner of the project to run `thyma invite` instead.\n"
    )
    if user or (known.token and not known.paired):
        echo_err("The new token will replace the one that this machine logged in with.")
    echo_err(f"Waiting up to {started['expires_in'] // 60} minutes. Press Ctrl-C to give up.")

    paired = _wait_for_approval(api, started)
    secret = paired.pop("access_token")
    if user:
        # `thyma join` also saves the login under its project, so clear those entries too.
        config.save_default_server(replace(known, token=secret, paired={}))
    config.save_pairing(known, paired["project_id"], paired["project"], secret)
    text = f"Paired with {url}. This machine now acts as {paired['user']} in {paired['project']}."
    if wanted and wanted.lower() not in (paired["project_id"], paired["project"].lower()):
        echo_err(f"It was approved for {paired['project']}, not for {wanted}, which it asked for.")
    del paired["token_type"]
    emit({"url": url, "machine": machine, **paired}, text)


def current_token(known: config.Server) -> Json | None:
    """The server's description of this machine's token, or None if it has no working token."""
    try:
        return dict(Api(known.url, known.token).get("/whoami")) if known.token else None
    except Refused:
        return None


def logged_in_user(token: Json | None) -> str | None:
    """The token's user, if it is a personal token that is not limited to one project."""
    return token["user"] if token and token["personal"] and not token["project_id"] else None


def _wait_for_approval(api: Api, started: Json) -> Json:
    interval = started["interval"]
    deadline = time.monotonic() + started["expires_in"]
    while True:
        time.sleep(interval)
        try:
            paired: Json = api.post_idempotent(
                "/pairings/token", {"device_code": started["device_code"]}
            )
        except Refused as refusal:
            if refusal.code == "slow_down":
                interval += SLOW_DOWN_SECONDS
            elif refusal.code != "authorization_pending":
                raise
        except Unreachable:
            # The code outlives a restart of the server or of the tunnel.
            if time.monotonic() > deadline:
                raise
            interval = max(interval, min(interval * 2, MAX_INTERVAL_SECONDS))
        else:
            return paired


@project_option
@command
@click.argument("code")
@click.option("--mine", is_flag=True, help="It is your own machine. [default: ask on a terminal]")
def approve(code: str, mine: bool) -> None:
    """Approve a machine of yours by the code that it shows (Pro).

    It will act as you in this project and be served your private memories, so a teammate needs
    `thyma invite` instead. It is revoked with the token that approves it.

    \b
    Examples:
      thyma machine approve WDJB-MJHT
    """
    api = server()
    if not mine and on_terminal():
        _ask_whose_machine(api.get("/whoami")["user"])
    reply = api.post(api.project_path("pairings", code, "approve"))
    approved = f"Approved {reply['machine']} ({reply['address']}) for {reply['project']}."
    emit(reply, f"{approved} It acts as you, {reply['user']}.")


def _ask_whose_machine(user: str) -> None:
    echo_err(f"The machine will act as {user}, and be served {user}'s private memories.")
    answers = click.Choice(["mine", "teammate"], case_sensitive=False)
    if click.prompt("Whose machine is it?", type=answers, err=True) != "mine":
        raise ThymaError(
            "Nothing was approved. A teammate who has an account approves the code themselves. "
            f"For a new one, run `{suggest('invite')}` and send them what it prints.",
            code="not_approved",
        )


@project_option
@command("list")
def list_machines() -> None:
    """List the project's paired machines.

    \b
    Examples:
      thyma machine list
    """
    api = server()
    reply = api.get(api.project_path("machines"))
    rows = [
        (
            m["id"],
            m["name"],
            m["user"],
            m["address"],
            *map(since, (m["paired_at"], m["last_used_at"])),
        )
        for m in reply["machines"]
    ]
    heading = ("ID", "NAME", "ACTS AS", "PAIRED FROM", "PAIRED", "LAST USED")
    emit(reply, table([heading, *rows]) if rows else "No paired machines.")


@project_option
@command
@click.argument("name_or_id", metavar="MACHINE")
def revoke(name_or_id: str) -> None:
    """Unpair a machine, by name or ID, and revoke the tokens that it made.

    \b
    Examples:
      thyma machine revoke build-box
    """
    api = server()
    token_id = ids.normalise_id(ids.TOKEN, name_or_id)
    found = [
        each
        for each in api.get(api.project_path("machines"))["machines"]
        if each["id"] == token_id or each["name"].lower() == name_or_id.lower()
    ]
    if not found:
        raise ThymaError(
            f"No paired machine {redact(name_or_id).text!r}. "
            f"`{suggest('machine', 'list')}` shows them.",
            code="not_found",
        )
    if len(found) > 1:
        choices = ", ".join(each["id"] for each in found)
        raise ThymaError(f"Several machines have that name. Use an ID: {choices}.", code="conflict")
    reply = api.request("DELETE", f"/tokens/{segment(found[0]['id'])}")
    emit(reply, f"Unpaired {found[0]['name']}. Revoked {', '.join(reply['revoked'])}.")


machine = click.Group(
    "machine",
    commands=[list_machines, approve, revoke],
    help="List, approve and revoke paired machines.",
)
