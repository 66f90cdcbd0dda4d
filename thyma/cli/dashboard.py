"""Commands that open the dashboard, create the demo and reset passwords."""

import os
import sys

import click

from thyma.cli.base import command, echo_err, emit, project_option, server, wants_json
from thyma.client.caller import connect
from thyma.client.http import Api, Refused
from thyma.shared.errors import ThymaError


def _link(api: Api, route: str, **body: str | None) -> dict[str, str]:
    reply = api.post(route, body)
    return {"url": api.url + reply["path"], "expires_at": reply["expires_at"]}


def sign_in_link(api: Api, project: str | None) -> dict[str, str]:
    try:
        return _link(api, "/sign-in-links", project=project)
    except Refused as refusal:
        if refusal.code not in ("forbidden", "read_only"):
            raise
        raise ThymaError(
            f"{refusal.message} To use your password, open {api.url}",
            code=refusal.code,
        ) from None


def _open_in_browser(url: str) -> None:
    import webbrowser

    # Without a display, `webbrowser` would use up the one-time link in a text browser.
    has_screen = sys.platform == "darwin" or any(
        os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")
    )
    if not (has_screen and webbrowser.open(url)):
        echo_err("No browser was found. Open the link yourself; it works once, within 15 minutes.")


@project_option
@command
@click.option("--print", "only_print", is_flag=True, help="Print the link, and open no browser.")
def dashboard(only_print: bool) -> None:
    """Open the dashboard, signed in. The link works once, within 15 minutes.

    \b
    Examples:
      thyma dashboard
      thyma dashboard --print
    """
    api = server()
    try:
        link = sign_in_link(api, api.project[0])
    except ThymaError as error:
        # The machine's default project may have been deleted.
        is_gone = error.code == "project_not_found" and not api.target.named_project
        if error.code != "no_project" and not is_gone:
            raise
        link = sign_in_link(api, None)
    emit(link, link["url"])
    if not (only_print or wants_json()):
        _open_in_browser(link["url"])


@command
def demo() -> None:
    """Fill a separate project with a made-up team, to see every page in use.

    \b
    Examples:
      thyma demo
    """
    api = connect()
    project = api.post("/demo")
    link = sign_in_link(api, project["id"])
    name = project["name"]
    emit(
        project | link,
        f"{'Created' if project['created'] else 'You already have'} the project {name}.\n"
        f"Open it (this link works once): {link['url']}\n"
        f'Or try: thyma context billing-agent "send the invoices through Stripe" --project {name}',
    )


@command("reset-password")
@click.argument("user", required=False)
def reset_password(user: str | None) -> None:
    """Print a link for choosing a new password. It works once, within 24 hours.

    Without USER, it is for your own account. Only an admin may name somebody else.

    \b
    Examples:
      thyma reset-password
      thyma reset-password teammate
    """
    link = _link(connect(), "/password-links", user=user)
    emit(link, link["url"])
