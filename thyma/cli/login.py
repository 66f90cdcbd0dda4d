"""Connecting this machine to a server, and showing what it is connected to."""

from dataclasses import replace

import click

from thyma.cli.base import command, emit, on_terminal, project_option, read_text, server, table
from thyma.cli.tokens import scope_text
from thyma.client import config
from thyma.client.agent_name import current_agent_name
from thyma.client.connection import paired_projects, require_safe_channel, setting
from thyma.client.http import Api, normalise_url, segment
from thyma.client.tool_session import enclosing_session


@command
@click.argument("url")
@click.option("--token", help="The token; `-` reads it from standard input. [default: ask]")
@click.option("--project", metavar="NAME", help="The default project. [default: your first]")
@click.option("--allow-http", is_flag=True, help="Send the token unencrypted to another host.")
def login(url: str, token: str | None, project: str | None, allow_http: bool) -> None:
    """Connect this machine to a server, with a token made there.

    The token comes from --token, THYMA_TOKEN, a prompt or standard input. It is checked, then
    stored so that only you can read it.

    \b
    Examples:
      thyma login https://thyma.example.com
      thyma login https://thyma.example.com --token - < token.txt
    """
    url = normalise_url(url)
    known = config.server_at(url) or config.Server(url, token="")
    known = replace(known, allow_http=allow_http or known.allow_http)
    require_safe_channel(known)
    token = token or setting("THYMA_TOKEN")
    if token is None:
        token = click.prompt("Token", hide_input=True, err=True) if on_terminal() else "-"
    if not (secret := read_text(token).strip()):
        raise click.UsageError("No token was given. `thyma token create` makes one on the server.")

    api = Api(url, secret)
    identity = api.get("/whoami")
    reached = api.get("/projects")["projects"]
    chosen = api.get(f"/projects/{segment(project)}") if project else next(iter(reached), None)
    # A pairing that this token covers is dropped, since it may be the reason for logging in.
    covered = {each["id"] for each in reached}
    kept = {key: pairing for key, pairing in known.paired.items() if key not in covered}
    config.save_default_server(
        replace(known, token=secret, project=chosen and chosen["id"], paired=kept)
    )
    where = f"The default project is {chosen['name']}." if chosen else "You have no project yet."
    if working := [each["name"] for each, _ in paired_projects(replace(known, paired=kept))]:
        where += f" The pairing for {', '.join(working)} stays."
    emit(
        {"url": url, "user": identity["user"], "project": chosen and chosen["name"]},
        f"Logged in to {url} as {identity['user']}. {where}",
    )


@project_option
@command
def whoami() -> None:
    """Show the agent, project and server in use, and where each came from.

    \b
    Examples:
      thyma whoami
    """
    api = server()
    token = api.get("/whoami")
    project = api.get(api.project_path())
    session = enclosing_session(api.target)
    named = current_agent_name(api.target)
    agent = token["agent"] or (named and named.name)
    sources = {
        "agent": "the token" if token["agent"] else named and named.source,
        "project": api.project[1],
        "server": api.source,
        "token": "THYMA_TOKEN" if setting("THYMA_TOKEN") else str(config.credentials_file()),
    }
    if session and not setting("THYMA_TOKEN"):
        sources["token"] = f"{sources['token']}, narrowed for {session.host}"
    values = {
        "agent": agent or "named in each command",
        "project": f"{project['name']} ({project['id']}, {project['plan'].title()})",
        "server": api.url,
        "token": f"{token['id']} ({scope_text(token)})",
    }
    rows = [(name, values[name], source and f"from {source}") for name, source in sources.items()]
    emit(
        {
            "agent": agent,
            "project": project["name"],
            "project_id": project["id"],
            "plan": project["plan"],
            "server": api.url,
            "user": token["user"],
            "role": project["role"],
            "token_id": token["id"],
            "sources": sources,
        },
        table(
            [
                *((n, v, s or "") for n, v, s in rows),
                ("user", f"{token['user']} ({project['role']})", ""),
            ]
        ),
    )
