"""Commands that read memories: `context`, `recall`, `open` and `history`."""

from typing import Any

import click

from thyma.cli.base import (
    command,
    current_target,
    echo_err,
    emit,
    emit_json,
    project_option,
    read_text,
    server,
    server_for_target,
    suggest,
)
from thyma.cli.describe import KINDS, memory_table, naming, scope_label, summary
from thyma.cli.options import MemoryTypeChoice, user_id_option, whose_option
from thyma.cli.rule_copies import show_rule_copy
from thyma.context import context_for
from thyma.repository.marks import with_marks
from thyma.shared.errors import ThymaError
from thyma.shared.json_type import Json
from thyma.shared.text import ids
from thyma.shared.text.display import counted, since


@project_option
@command
@click.argument("agent")
@click.argument("task", required=False)
@click.option(
    "--file", "files", multiple=True, metavar="PATH", help="Add this file's memories. Repeatable."
)
@click.option("--limit", type=int, metavar="N", help="At most N memories, plus pins. [default: 5]")
@click.option("--budget", type=int, metavar="N", help="At most N characters. [default: 6000]")
@click.option("--tag", help="Only memories with this tag.")
@user_id_option("Add this end user's memories. It needs the server.")
def context(agent: str, task: str | None, files: tuple[str, ...], **options: object) -> None:
    """Get the few memories that matter for a task.

    It always prints JSON: has_context, memory_count, prompt_block and notice. Put prompt_block
    into the agent's prompt, and act on the notice. If the server is unreachable, it answers by
    keyword from a local copy, and the notice says so.

    \b
    Examples:
      thyma context billing-agent "send this month's invoices through Stripe"
      thyma context billing-agent --file billing/retries.py
    """
    if task is None and not files:
        raise click.UsageError("Missing argument 'TASK'. Give a task, or --file PATH.")
    target = current_target()
    body = {"agent": agent, "task": read_text(task or ""), "files": files or None, **options}
    emit_json(context_for(target, body, server_for_target))


@project_option
@command
@click.argument("agent")
@click.argument("query")
@click.option("--limit", type=int, metavar="N", help="At most N memories. [default: 10]")
@click.option("--type", type=MemoryTypeChoice(), help="Only this type.")
@click.option("--tag", help="Only with this tag.")
@click.option("--own", is_flag=True, help="Only what this agent wrote.")
@user_id_option("Search this end user's memories too.")
@click.option("--only-user", is_flag=True, help="With --user-id: leave out the project's own.")
def recall(agent: str, query: str, **filters: object) -> None:
    """Search by keyword and meaning, best first.

    \b
    Examples:
      thyma recall billing-agent "payment terms"
      thyma recall billing-agent STRIPE_API_VERSION --type procedural --limit 3
    """
    api = server()
    body = {"agent": agent, "query": read_text(query), **filters}
    reply = api.post_idempotent(api.project_path("recall"), body)
    found = reply["memories"] = with_marks(api.target.worktree, reply["memories"])
    lines = [memory_table(found, width=240) if found else "No memory matches."]
    if omitted := reply["omitted"]:
        left_out = counted(omitted, "weaker match", "weaker matches")
        lines.append(f"The reply is full, so it leaves out {left_out}. Narrow the search.")
    emit(reply, "\n".join(lines))


def _details(memory: Json) -> str:
    facts = [
        memory["id"],
        f"{KINDS[memory['type']]} by {memory['agent']}",
        *([f"for end user {memory['user_id']}"] if memory["user_id"] else []),
        since(memory["updated_at"]),
        *([f"expires {memory['expires_at'][:16]}Z"] if memory["expires_at"] else []),
        f"version {memory['version']}",
        *(flag for flag in ("pinned", "private") if memory[flag]),
        *filter(None, [scope_label(memory)]),
        *(f"#{tag}" for tag in memory["tags"]),
        *memory.get("marks", ()),
    ]
    lists = [f"{name}: {value}" for name in ("path", "cue") for value in memory.get(f"{name}s", [])]
    lists += [f"disputed by {dispute}" for dispute in memory["disputes"]]
    lists += [f"seeded from: {name}" for name in (memory.get("seed") or {}).get("files", [])]
    return "\n".join([" · ".join(facts), *lists])


def _full_text(memory: Json) -> str:
    if memory["type"] == "procedural":
        return f"When: {memory['when']}\nThen: {memory['then']}"
    heading = [f"# {memory['title']}"] if memory["title"] else []
    trigger = [f"When: {memory['when']}"] if memory["when"] not in (None, memory["title"]) else []
    return "\n\n".join([*heading, *trigger, memory["text"].removesuffix("\n")])


@project_option
@command("open")
@click.argument("memory_id", metavar="ID")
@whose_option
def open_memory(memory_id: str, user_id: str | None) -> None:
    """Show a memory in full.

    The ID of a replaced or moved memory opens the present one. If the server cannot return it,
    this shows the repository's copy in .thyma/rules.

    \b
    Examples:
      thyma open thyma-mem-7k2m9qx4td
    """
    try:
        api = server()
        memory = api.get(api.project_path("memories", memory_id), user_id=user_id, served=True)
    except ThymaError as error:
        show_rule_copy(memory_id, error)
        return
    if memory["id"] != ids.normalise_id(ids.MEMORY, memory_id):
        # It was replaced, moved or imported. The details name its project, if that is another.
        echo_err(f"{memory_id} is now {memory['id']}.")
    if memory["status"] == "trashed":
        restore = suggest("restore", *naming(memory))
        echo_err(f"This memory is in the trash. Bring it back: {restore}")
    [memory] = with_marks(api.target.worktree, [memory])
    emit(memory, f"{_details(memory)}\n\n{_full_text(memory)}")


@project_option
@command
@click.argument("memory_id", metavar="ID")
@click.option("--limit", type=int, metavar="N", help="At most N revisions. [default: 50]")
@click.option("--before", type=int, metavar="CURSOR", help="Continue from the previous page.")
@whose_option
def history(memory_id: str, **query: Any) -> None:
    """Show a memory's latest revisions, oldest first.

    \b
    Examples:
      thyma history thyma-mem-7k2m9qx4td
    """
    api = server()
    reply = api.get(api.project_path("memories", memory_id, "history"), **query)
    lines = [f"It replaces {old}." for old in reply["replaces"]]
    if earlier := reply["earlier"]:
        more = suggest("history", *naming(reply["memory"]), "--before", str(earlier))
        lines.append(f"Earlier revisions: {more}")
    shown = None
    for each in reply["revisions"]:
        who = each["agent"] or each["user"] or "Thyma"
        marks = [flag for flag in ("pinned", "private") if each[flag]]
        marks += (f"#{tag}" for tag in each["tags"])
        when = since(each["at"])
        lines.append(
            "  ".join([f"v{each['version']}", each["event"], when, who, each["change"], *marks])
        )
        words = "(purged)" if each["text"] is None else summary(each, 400)
        if words != shown:
            lines.append(f"    {words}")
        shown = words
    if successor := reply["memory"]["successor"]:
        lines.append(f"It was replaced by {successor}.")
    emit(reply, "\n".join(lines))
