"""Commands that show a project's plan and get it Pro."""

import click

from thyma.cli.base import command, emit, project_option, read_text, server, suggest, table
from thyma.shared.json_type import Json
from thyma.shared.text.display import since


def describe_expiry(plan: Json) -> str:
    """When the plan or its grace period ends, as a UTC date. Empty if it does not expire."""
    if plan["in_grace"]:
        return f"grace until {plan['grace_ends_at'][:10]}"
    return f"until {plan['expires_at'][:10]}" if plan["expires_at"] else ""


def describe_plan(name: str, plan: Json) -> str:
    period = f" ({describe_expiry(plan)})" if describe_expiry(plan) else ""
    return f"{name} is on {plan['plan'].title()}{period}. {plan['why']}"


def _report(plan: Json) -> None:
    lines = [plan["notice"], describe_plan(plan["project"], plan)]
    if plan["in_grace"]:
        lines.append("After that it is on Free, where memories cannot be added or edited.")
    if (repository := plan["repository"]) and repository["checked_at"]:
        lines.append(f"{repository['url']} was last checked {since(repository['checked_at'])}.")
    if (pro_request := plan["request"]) and pro_request["state"] == "open":
        lines.append(
            f"A request for Pro, made {since(pro_request['created_at'])}, waits for an admin."
        )
    else:
        if pro_request:
            lines.append(f"An admin declined the request for Pro. {pro_request['answer']}".strip())
        if plan["plan"] == "free" or plan["warning"]:
            ways = [
                (f"  {suggest('plan', 'register', 'URL')}", "free for a public repository"),
                (f"  {suggest('plan', 'request')}", "ask this server's admin"),
                (f"  thyma admin plan {plan['project_id']} pro", "if you are that admin"),
            ]
            lines += [f"An owner can {'keep' if plan['warning'] else 'get'} Pro with:", table(ways)]
    emit(plan, "\n".join(filter(None, lines)))


@project_option
@command
def show() -> None:
    """Show the project's plan, why it applies and when it expires.

    \b
    Examples:
      thyma plan show
    """
    api = server()
    _report(api.get(api.project_path("plan")))


@project_option
@command
@click.argument("url")
def register(url: str) -> None:
    """Get Pro at no charge, for a public repository.

    Its default branch must hold this project's .thyma/project.toml. The server checks now and
    every week. If it cannot, it asks its admins to approve the repository by hand.

    \b
    Examples:
      thyma plan register https://github.com/OWNER/NAME
      thyma plan register "$(git remote get-url origin)"
    """
    api = server()
    _report(api.request("PUT", api.project_path("plan", "repository"), {"url": url}))


@project_option
@command
def unregister() -> None:
    """Remove the registered repository. The Pro that it gave ends at once.

    \b
    Examples:
      thyma plan unregister
    """
    api = server()
    _report(api.request("DELETE", api.project_path("plan", "repository")))


@project_option
@command
@click.argument("message", default="")
def request(message: str) -> None:
    """Ask this server's admin for Pro, or for more time.

    \b
    Examples:
      thyma plan request "Four agents share the billing runbook"
    """
    api = server()
    _report(api.post(api.project_path("plan", "request"), {"message": read_text(message)}))


@project_option
@command
def withdraw() -> None:
    """Withdraw a request for Pro.

    \b
    Examples:
      thyma plan withdraw
    """
    api = server()
    _report(api.request("DELETE", api.project_path("plan", "request")))


class ShowByDefaultGroup(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not args or (args[0].startswith("-") and args[0] not in ctx.help_option_names):
            args = ["show", *args]
        return super().parse_args(ctx, args)


plan = ShowByDefaultGroup(
    "plan",
    commands=[show, register, unregister, request, withdraw],
    help="Show the project's plan, or get Pro.",
)
