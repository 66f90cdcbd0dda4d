"""Commands that invite a teammate, and connect their machine under their own name."""

import getpass
import re
import shlex
import socket
import unicodedata
from dataclasses import replace
from urllib.parse import urlsplit

import click

from thyma.cli.base import command, echo_err, emit, on_terminal, project_option, server, wants_json
from thyma.cli.pairing import current_token, logged_in_user
from thyma.client import config
from thyma.client.connection import require_safe_channel
from thyma.client.http import Api, Refused, normalise_url
from thyma.shared.errors import ThymaError
from thyma.shared.json_type import Json
from thyma.shared.text.names import name_problem

_LINK = re.compile(r"(?P<server>.+)/join/(?P<secret>\w+)/?")
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


@project_option
@command
@click.argument("name", required=False)
@click.option(
    "--role",
    type=click.Choice(["viewer", "member", "owner"]),
    default="member",
    show_default=True,
    help="Viewers read, members also write, owners also manage people and settings.",
)
def invite(name: str | None, role: str) -> None:
    """Invite a teammate to this project, under their own name.

    It prints one command for them to run. The link in it works once, within 7 days, and in a
    browser too. NAME suggests the name of their account.

    \b
    Examples:
      thyma invite
      thyma invite sam --role viewer
    """
    api = server()
    invitation = api.post(api.project_path("invitations"), {"role": role, "note": name})
    words = ["thyma", "join", invitation["url"]]
    if name and not name_problem(name):
        words += ["--name", name]
    if not wants_json():
        echo_err(
            f"Send this to the person who joins {invitation['project']}, with the role {role}. "
            "It works once, within 7 days:"
        )
    emit(invitation | {"command": shlex.join(words)}, shlex.join(words))
    address = urlsplit(invitation["url"])
    if address.hostname in _LOOPBACK and not wants_json():
        port = address.port or 80
        echo_err(
            "\nThat address is on this machine only. They need a tunnel first:\n"
            f"  ssh -N -L {port}:127.0.0.1:{port} THEIR_LOGIN@{socket.gethostname()}\n"
            "Or put the server behind HTTPS, and set THYMA_PUBLIC_URL."
        )


@command
@click.argument("link")
@click.option("--name", help="Your new account's name. [default: ask, or your login name]")
@click.option("--allow-http", is_flag=True, help="Send the token unencrypted to another host.")
def join(link: str, name: str | None, allow_http: bool) -> None:
    """Accept an invitation, and connect this machine under your own name.

    It creates your account. If this machine is logged in to that server already, it adds that
    account to the project, unless --name asks for another.

    \b
    Examples:
      thyma join https://thyma.example.com/join/SECRET
      thyma join https://thyma.example.com/join/SECRET --name sam
    """
    if not (parts := _LINK.fullmatch(link.strip())):
        raise ThymaError(
            "That is not an invitation. Give the whole link that `thyma invite` printed.",
            code="invalid",
        )
    url = normalise_url(parts["server"])
    known = config.server_at(url) or config.Server(url, token="")
    if known.is_local:
        raise ThymaError(
            f"{url} is this machine's own Thyma. Run `thyma join` on the teammate's machine. "
            "If that is this one, tunnel to their server from another port, and put that port "
            "in the link.",
            code="own_server",
        )
    known = replace(known, allow_http=allow_http or known.allow_http)
    require_safe_channel(known)

    body = {"secret": parts["secret"], "machine": socket.gethostname()[:64]}
    current = current_token(known)
    user = logged_in_user(current)
    if user and unicodedata.normalize("NFKC", name or user).lower() == user.lower():
        joined = Api(url, known.token).post("/invitations/accept", body)
    else:
        joined = _sign_up(url, body, name)
    config.save_pairing(known, joined["project_id"], joined["project"], joined.pop("token"))
    if current and current["user"] != joined["user"]:
        echo_err(
            f"This machine acted as {current['user']} until now. They can end that with "
            f"`thyma token revoke {current['id']}`."
        )
    emit(
        {"url": url, **joined},
        f"You joined {joined['project']} as {joined['user']}, and this machine is connected.\n"
        "Next, run `thyma install` in your clone of the repository. "
        "`thyma dashboard` signs you in.",
    )


def _sign_up(url: str, body: Json, name: str | None) -> Json:
    if name is None:
        login = getpass.getuser()
        name = click.prompt("Your name in Thyma", login, err=True) if on_terminal() else login
    try:
        return dict(Api(url, None).post("/invitations/sign-up", body | {"user": name}))
    except Refused as refusal:
        if refusal.code != "name_taken":
            raise
        raise ThymaError(
            f"{refusal.message} Choose another with --name. If the account is yours, open the "
            f"link in a browser and sign in, then connect with `thyma login {url}`. Without a "
            "password, ask an admin to run `thyma reset-password NAME`.",
            code=refusal.code,
        ) from None
