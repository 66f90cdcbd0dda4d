"""What to do about a token that the server refuses. That depends on where this machine got it."""

import shlex

from thyma.client.config import Server
from thyma.shared.json_type import Json

CAUSES = {
    "invalid_token": "is unknown to the server",
    "token_revoked": "was revoked",
    "token_expired": "has expired",
}


def explain(reply: Json, server: Server, *, is_from_environment: bool, is_for_tools: bool) -> str:
    if reply.get("project_deleted"):
        advice = _advice_after_deletion(server, is_from_environment, is_for_tools)
        return f"The project was deleted. {advice}"
    cause = CAUSES[reply["code"]]
    if is_from_environment:
        return f"The token in THYMA_TOKEN {cause}. Set it to a new one, or unset it."
    # The coding tools' token is made with the machine's own, and expires only with that.
    if is_for_tools and not (reply.get("parent_revoked") or reply["code"] == "token_expired"):
        return (
            f"The coding tools' token {cause}. "
            "For a new one, run `thyma install` in this repository, from your own terminal."
        )
    if server.is_local:
        return f"This machine's token {cause}. Run `thyma up` for a new one."
    url = shlex.quote(server.url)
    return (
        f"This machine's token {cause}. To connect again, run `thyma pair {url}` (Pro), or "
        f"`thyma login {url}` with a token from the dashboard's Settings. If you cannot sign in "
        "there, ask an admin to run `thyma reset-password` with your name."
    )


def _advice_after_deletion(server: Server, is_from_environment: bool, is_for_tools: bool) -> str:
    if is_from_environment:
        return "THYMA_TOKEN was for it alone. Set it to another project's token, or unset it."
    if is_for_tools:
        return (
            "From your own terminal, run `thyma init NAME` to use another project here, or "
            "`thyma uninstall` to use none."
        )
    url = shlex.quote(server.url)
    return (
        f"This machine was connected to it alone. To use another, run `thyma pair {url}` (Pro) "
        f"or `thyma login {url}`, and then `thyma init NAME` in the repository."
    )
