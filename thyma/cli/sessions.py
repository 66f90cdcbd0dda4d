"""Commands about work sessions."""

import click

from thyma.cli.base import (
    command,
    echo_err,
    emit,
    on_terminal,
    project_option,
    read_text,
    server,
    table,
)
from thyma.cli.describe import memory_table, warn_of_secrets
from thyma.repository.marks import with_marks
from thyma.shared.json_type import Json
from thyma.shared.text.display import count_memories, since


def _title(session: Json) -> str:
    return session["title"] or ("(untitled)" if session["ended_at"] else "(open)")


def _row(session: Json) -> tuple[str, ...]:
    learned = count_memories(session["memory_count"])
    return session["id"], since(session["last_active_at"]), learned, _title(session)


@project_option
@command
@click.argument("agent")
@click.option("--title", required=True, help="What was done, so that it can be found again.")
@click.option("--done", metavar="TEXT", help="For the next agent: what is finished.")
@click.option("--left", metavar="TEXT", help="What is not finished.")
@click.option("--next", metavar="TEXT", help="Where to start.")
def close(agent: str, title: str, **handoff: str | None) -> None:
    """End an agent's work session, with a title and a handoff.

    Your next agent, in any tool, gets the handoff when told to "continue where we left off".

    A session opens with the agent's first call, and also ends after 12 idle hours. To keep
    overlapping sessions of one agent apart, give each its own THYMA_SESSION.

    \b
    Examples:
      thyma close billing-agent --title "Sent March invoices; found Stripe's batch limit"
      thyma close billing-agent --title "March invoices" --left "35 have no PO number"
    """
    api = server()
    texts = {"title": title} | handoff
    body = {name: read_text(text) for name, text in texts.items() if text is not None}
    session = api.post(api.project_path("agents", agent, "close"), body)
    warn_of_secrets(session)
    learned = count_memories(session["memory_count"])
    emit(session, f"Closed {session['id']}, with {learned}: {session['title']}")


@project_option
@command
@click.argument("agent")
@click.option("--limit", type=int, metavar="N", help="At most N sessions. [default: 20]")
def sessions(agent: str, limit: int | None) -> None:
    """List an agent's work sessions, newest first.

    \b
    Examples:
      thyma sessions billing-agent
    """
    api = server()
    reply = api.get(api.project_path("agents", agent, "sessions"), limit=limit)
    emit(reply, table([_row(each) for each in reply["sessions"]]) or "No sessions yet.")


@project_option
@command
@click.argument("agent")
@click.argument("session", required=False)
def resume(agent: str, session: str | None) -> None:
    """Show a session's title, its handoff and what it learned.

    Without SESSION it offers a choice on a terminal, and otherwise takes the last one that ended.

    \b
    Examples:
      thyma resume billing-agent
      thyma resume billing-agent thyma-ses-h6f4c9rjb2
    """
    api = server()
    if session is None and on_terminal():
        session = _prompt_for_session(
            api.get(api.project_path("agents", agent, "sessions"))["sessions"]
        )
    reply = api.get(api.project_path("agents", agent, "sessions", session or "latest"))
    reply["memories"] = with_marks(api.target.worktree, reply["memories"])
    learned = memory_table(reply["memories"], total=reply["memory_count"], width=600)
    heading = f"{_title(reply)}\n{reply['id']} · {since(reply['last_active_at'])}"
    heading += "".join(f"\n{part.capitalize()}: {text}" for part, text in reply["handoff"].items())
    emit(reply, f"{heading}\n\n{learned or 'It saved no memories.'}")


def _prompt_for_session(listed: list[Json]) -> str | None:
    choices = [each for each in listed if each["title"] or each["memory_count"]]
    if len(choices) < 2:
        return None
    echo_err(table([(f"{number}.", *_row(each)[1:]) for number, each in enumerate(choices, 1)]))
    number = click.prompt("Resume", type=click.IntRange(1, len(choices)), default=1, err=True)
    return str(choices[number - 1]["id"])
