"""The command that says what Thyma did for a project, and what it cost."""

from datetime import datetime

import click

from thyma.cli.base import command, emit, project_option, server, table
from thyma.cli.options import check_duration
from thyma.shared.json_type import Json
from thyma.shared.text.display import count_memories, counted, listed, shorten

_LISTS = {
    "crossed": "Lessons that crossed",
    "most_used": "Most used",
    "never_used": "Never used",
    "disputed": "Disputed",
    "stale": "Stale",
    "recurred": "Failures that recurred",
}
_COLUMNS = {
    "briefings": "BRIEFINGS",
    "tokens": "TOKENS",
    "crossed": "FROM OTHERS",
    "warnings": "WARNED",
    "denials": "DENIED",
    "changed_commands": "CHANGED",
}
_TEXT_WIDTH = 60


@project_option
@command
@click.option("--since", metavar="AGE", callback=check_duration, help="At most 90d. [default: 14d]")
@click.option("--agent", help="Only this agent.")
@click.option("--limit", type=int, metavar="N", help="At most N memories a list. [default: 5]")
def report(**query: str | int | None) -> None:
    """Show what agents were told, what that cost, and what followed.

    It counts only what was observed. Tokens are an estimate, at 3.5 bytes each. The dashboard's
    Impact page has the same figures, and says how each is counted.

    \b
    Examples:
      thyma report
      thyma report --since 30d --agent billing-agent
    """
    api = server()
    reply = api.get(api.project_path("report"), **query)
    since = datetime.fromisoformat(reply["since"]).astimezone()
    subject = " in ".join(filter(None, [reply["agent"], reply["project"]]))
    parts = [f"{subject}, since {since:%Y-%m-%d %H:%M}", table(_figures(reply))]
    if reply["agents"] and not reply["agent"]:
        rows = [[a["agent"], *(f"{a[name]:,}" for name in _COLUMNS)] for a in reply["agents"]]
        parts.append(table([["AGENT", *_COLUMNS.values()], *rows]))
    parts += [_memories(title, reply["memories"][name]) for name, title in _LISTS.items()]
    emit(reply, "\n\n".join(filter(None, parts)))


def _figures(reply: Json) -> list[tuple[str, str]]:
    count = {name: each["count"] for name, each in reply["memories"].items()}
    briefings, saved = reply["briefings"], reply["tokens_saved"]
    return [
        ("Briefings", f"{briefings:,}, of which {reply['empty_briefings']:,} added nothing"),
        ("Served", f"{count_memories(count['most_used'])}, {counted(reply['served'], 'time')}"),
        ("Cost", f"about {counted(reply['tokens'], 'token')} of memories and warnings"),
        *(
            [("Saved", f"about {counted(saved, 'token')} a start, by tidied files")]
            if saved
            else []
        ),
        (
            "Crossed",
            f"{counted(reply['crossed'], 'lesson')} between agents or people, "
            f"{count['crossed_people']:,} of them between people",
        ),
        (
            "Guard",
            f"{counted(reply['warnings'], 'warning')} and {counted(reply['denials'], 'denial')}; "
            f"the command changed after {reply['changed_commands']:,}",
        ),
        (
            "Failures",
            f"{count['not_recurred'] + count['recurred']:,} solved, "
            f"of which {count['not_recurred']:,} did not recur",
        ),
        ("Feedback", ", ".join(f"{n:,} {verdict}" for verdict, n in reply["feedback"].items())),
    ]


def _memories(title: str, found: Json) -> str:
    rows = [
        (f"  {each['id']}", shorten(each["text"], _TEXT_WIDTH), _use(each))
        for each in found["memories"]
    ]
    return f"{title} ({found['count']:,})\n{table(rows)}" if rows else ""


def _use(memory: Json) -> str:
    readers = listed(memory["readers"], 2) if memory["readers"] else ""
    path = " → ".join(filter(None, [memory["agent"], readers]))
    times = counted(memory["times"], "time") if memory["times"] else ""
    return ", ".join(filter(None, [path, times, "changed since" if memory["changed"] else ""]))
