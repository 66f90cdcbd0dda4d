"""Commands about agents."""

import click

from thyma.cli.base import command, emit, project_option, server, suggest, table
from thyma.cli.describe import KINDS, undo_hint
from thyma.cli.options import selection_option
from thyma.client.connection import Connection
from thyma.shared.json_type import Json
from thyma.shared.text.display import counted, since
from thyma.shared.text.limits import describe_size


def _agent_row(agent: Json) -> list[object]:
    marks = "".join(f" ({mark})" for mark in ("coordinator", "archived") if agent[mark])
    counts = [agent["counts"][memory_type] for memory_type in KINDS]
    return [
        agent["name"] + marks,
        *counts,
        since(agent["last_read_at"]),
        since(agent["last_write_at"]),
    ]


@project_option
@command
@click.option("--add", metavar="NAME", help="Add an agent. A first write also adds one.")
@click.option("--coordinator", metavar="NAME", help="Make this agent the coordinator.")
@click.option("--rename", nargs=2, metavar="OLD NEW", help="Rename an agent, keeping its data.")
@click.option(
    "--merge",
    nargs=2,
    multiple=True,
    metavar="OLD NEW",
    help="Give all that OLD has to NEW, and remove OLD. It cannot be undone.",
)
@click.option(
    "--hand-over", nargs=2, metavar="NAME PERSON", help="Name the member who runs this agent."
)
@click.option("--archive", metavar="NAME", help="Hide an agent until it writes; its facts stay.")
@click.option("--unarchive", metavar="NAME", help="Unarchive an agent.")
@click.option("--all", "show_all", is_flag=True, help="List archived agents too.")
def agents(
    add: str | None,
    coordinator: str | None,
    rename: tuple[str, str] | None,
    merge: tuple[tuple[str, str], ...],
    hand_over: tuple[str, str] | None,
    archive: str | None,
    unarchive: str | None,
    show_all: bool,
) -> None:
    """List the project's agents, or change them.

    \b
    Examples:
      thyma agents
      thyma agents --add lead --coordinator lead
      thyma agents --rename billing billing-agent
      thyma agents --merge codex-ann-hotfix codex-ann-shop
    """
    api = server()
    if add is not None:
        api.post(api.project_path("agents"), {"name": add})
    old_name, new_name = rename or (None, None)
    handed_over, person = hand_over or (None, None)
    wanted: list[tuple[str | None, Json]] = [
        (old_name, {"name": new_name}),
        (handed_over, {"run_by": person}),
        *((old, {"merge_into": new}) for old, new in merge),
        (coordinator, {"coordinator": True}),
        (archive, {"archived": True}),
        (unarchive, {"archived": False}),
    ]
    for name, change in wanted:
        if name is not None:
            api.request("PATCH", api.project_path("agents", name), change)
    reply = api.get(api.project_path("agents"), archived=show_all)
    heading = ["AGENT", *(f"{kind.upper()}S" for kind in KINDS.values()), "LAST READ", "LAST WRITE"]
    rows = [_agent_row(agent) for agent in reply["agents"]]
    emit(reply, table([heading, *rows]) if rows else _no_agents(api))


def _no_agents(api: Connection) -> str:
    if api.is_on_free():
        return f"No agents yet. Add one: {suggest('agents', '--add', 'NAME')}"
    return 'No agents yet. The first write adds one: thyma learn NAME "a fact"'


@project_option
@command
@click.argument("agent")
@selection_option
def stats(agent: str, user_id: str | None) -> None:
    """Count an agent's own memories by type, with their size.

    \b
    Examples:
      thyma stats billing-agent
    """
    api = server()
    reply = api.get(api.project_path("agents", agent, "stats"), user_id=user_id)
    rows = [(f"{kind}s ({name})", f"{reply['counts'][name]:,}") for name, kind in KINDS.items()]
    rows += [("pinned", f"{reply['pinned']:,}"), ("in the trash", f"{reply['in_trash']:,}")]
    emit(reply, table([*rows, ("size of the text", describe_size(reply["bytes"]))]))


@project_option
@command
@click.argument("agent", metavar="NEW")
@click.option("--from", "source", required=True, metavar="AGENT", help="The agent to copy from.")
def bootstrap(agent: str, source: str) -> None:
    """Start an agent with copies of another's facts and rules.

    Copy from an agent with a similar role. Episodes and private memories are not copied, and a
    second run adds nothing. A copy follows corrections to its original until it is edited.

    \b
    Examples:
      thyma bootstrap billing-eu --from billing-agent
    """
    api = server()
    reply = api.post(api.project_path("agents", agent, "bootstrap"), {"source": source})
    copied = " and ".join(counted(count, KINDS[name]) for name, count in reply["copied"].items())
    lines = [f"Copied {copied} from {reply['source']} to {reply['agent']}."]
    if reply["already_known"]:
        lines.append(f"It already had {reply['already_known']:,}.")
    emit(reply, "\n".join(lines + undo_hint(reply)))
