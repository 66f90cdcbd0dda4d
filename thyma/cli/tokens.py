"""Commands that create and revoke tokens."""

from datetime import UTC, datetime

import click

from thyma.cli.base import command, echo_err, emit, table, wants_json
from thyma.cli.options import check_duration, user_id_option
from thyma.client.caller import connect
from thyma.client.http import segment
from thyma.shared.errors import ThymaError
from thyma.shared.json_type import Json
from thyma.shared.text import ids
from thyma.shared.text.display import since
from thyma.shared.text.redaction import redact


def scope_text(token: Json) -> str:
    limits = [
        f"project {token['project']}" if token["project"] else "all projects",
        *([f"agent {token['agent']}"] if token["agent"] else []),
        *([f"end user {token['user_id']}"] if token["user_id"] else []),
        *(["read-only"] if token["read_only"] else []),
        *(["personal memories"] if token["with_personal"] and not token["personal"] else []),
        *(["may erase"] if token["may_erase"] else []),
    ]
    return ", ".join(limits)


def _state(token: Json) -> str:
    if token["revoked_at"]:
        return "revoked"
    if not token["expires_at"]:
        return "active"
    expiry = datetime.fromisoformat(token["expires_at"])
    return "expired" if expiry <= datetime.now(UTC) else f"until {expiry:%Y-%m-%d}"


@command("create")
@click.option("--project", metavar="NAME", help="Only for this project.")
@click.option("--agent", metavar="NAME", help="Only as this agent, in this folder's project.")
@user_id_option("Only for this end user, in this folder's project.")
@click.option("--read-only", is_flag=True, help="Only for reading.")
@click.option("--may-erase", is_flag=True, help="Let it erase this project's end users for good.")
@click.option(
    "--with-personal", is_flag=True, help="Let a narrowed one use your personal memories."
)
@click.option("--name", help="What it is for.")
@click.option("--expires", metavar="AGE", callback=check_duration, help="As in 90d or 12h.")
def create(
    project: str | None,
    agent: str | None,
    user_id: str | None,
    read_only: bool,
    may_erase: bool,
    with_personal: bool,
    name: str | None,
    expires: str | None,
) -> None:
    """Create a token. Its secret is shown once.

    A narrowed token (--project, --agent, --user-id or --read-only) cannot purge or administer.
    No token is wider than the one that made it, or outlives it.

    \b
    Examples:
      thyma token create --agent billing-agent --name "Billing bot"
      thyma token create --project shop --read-only --expires 30d
    """
    api = connect(project=project)
    issued = api.post(
        "/tokens",
        {
            "project": api.project[0] if agent is not None or user_id or may_erase else project,
            "agent": agent,
            "user_id": user_id,
            "may_erase": may_erase,
            "with_personal": with_personal,
            "read_only": read_only,
            "name": name,
            "expires_in": expires,
        },
    )
    if not wants_json():
        echo_err(
            f"Created {issued['id']} for {scope_text(issued)}. Copy it now; it is not shown again:"
        )
    emit(issued, issued["token"])


@command("list")
def list_tokens() -> None:
    """List your tokens, and all tokens with access to a project that you own.

    \b
    Examples:
      thyma token list
    """
    reply = connect().get("/tokens")
    rows = [
        (t["id"], t["name"], t["user"], scope_text(t), since(t["last_used_at"]), _state(t))
        for t in reply["tokens"]
    ]
    emit(reply, table([("ID", "NAME", "USER", "SCOPE", "LAST USED", "STATE"), *rows]))


@command("revoke")
@click.argument("token_id", metavar="ID")
def revoke(token_id: str) -> None:
    """Revoke a token, and every token that was made with it.

    Another user's token is revoked only in the projects that you own. What it wrote stays;
    `thyma undo --token ID` undoes that.

    \b
    Examples:
      thyma token revoke thyma-tok-p5d8e3ysg7
    """
    if redact(token_id).kinds:
        raise ThymaError(
            f"That is a secret. Give the token's ID ({ids.TOKEN}…): `thyma token list`."
        )
    reply = connect().request("DELETE", f"/tokens/{segment(token_id)}")
    revoked = ", ".join(reply["revoked"])
    emit(reply, f"Revoked {revoked}." if revoked else "It was already revoked.")


token = click.Group(
    "token", commands=[create, list_tokens, revoke], help="Create, list and revoke API tokens."
)
