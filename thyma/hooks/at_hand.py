"""Showing memories in the middle of a task: what the hooks at a file and at an error share."""

import shlex
from collections.abc import Sequence
from contextlib import suppress

from thyma.hooks.call import HookCall
from thyma.hooks.loaded import loaded_by_tool
from thyma.offline.context import entry_of, servable
from thyma.repository.marks import HOOK_SECONDS, with_marks
from thyma.shared.errors import ThymaError
from thyma.shared.globs import SHOWN_AT_FILES
from thyma.shared.json_type import Json
from thyma.shared.text.prompt_block import Layout, fit
from thyma.shared.text.redaction import redact

# In characters, each of which may take three of a hook's bytes.
BUDGET = 2500


def ask_server(call: HookCall, **question: Sequence[str]) -> list[Json] | None:
    """The matches for `files` or `error_lines`, or None if the local copy must answer."""

    def ask() -> list[Json]:
        api = call.connect()
        body = {"agent": call.session.agent, **question}
        return list(api.post_idempotent(api.project_path("hooks", "matches"), body)["memories"])

    with suppress(ThymaError):
        if call.server_state.is_reachable:
            return call.server_state.with_timeout(ask)
    return None


def show(
    call: HookCall, ranked: list[Json], *, heading: str, route: str, files: Sequence[str] = ()
) -> str:
    """The best memories that the agent does not have yet. They then count as known and served."""
    agent, known = call.session.agent, set(call.session.known)
    ranked = servable(ranked, loaded_by_tool(call, files))
    unseen = [each for each in ranked if each["id"] not in known]
    if not unseen:
        return ""
    file = shlex.quote(files[0]) if len(files) == 1 and len(files[0]) < 200 else "PATH"
    finder = f"thyma context {shlex.quote(agent)} --file {file}" if files else "thyma recall"
    best = with_marks(call.target.worktree, unseen[:SHOWN_AT_FILES], HOOK_SECONDS)
    entries = [entry_of(memory, agent) for memory in best]
    layout = Layout(heading=heading, has_sections=False, finder=finder)
    text, count = fit(entries, budget=BUDGET, left_out=len(unseen) - len(entries), layout=layout)
    shown = [entry.id for entry in entries[:count]]
    call.session.known += shown
    with suppress(OSError):  # A full disk must not suppress the memories.
        call.report_in_session(
            "served",
            route=route,
            ids=shown,
            size=len(text.encode()),
            file=redact(files[0]).text if len(files) == 1 else "",
        )
    return text


def is_first_time(call: HookCall, ranked: list[Json], *subject: str) -> bool:
    """False for a repeat, which would otherwise show three more memories each time."""
    newest = max(memory["updated_at"] for memory in ranked)
    return bool(call.if_unseen("\0".join([newest, *subject])))
