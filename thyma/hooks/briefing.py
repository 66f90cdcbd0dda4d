"""The briefing: the agent's name, relevant memories, notices and pending mail."""

import shlex
import shutil
from contextlib import suppress

from thyma.client.agent_name import agent_name, earlier_name, save_agent_name
from thyma.client.tool_token import use_tool_token
from thyma.hooks.call import HookCall
from thyma.hooks.loaded import loaded_by_tool
from thyma.hooks.server_state import PendingMail, fetch_pending_mail
from thyma.hooks.subagents import new_task
from thyma.hosts.events import BEFORE_YOU_STOP, Answer, Moment
from thyma.hosts.settings import bin_folder
from thyma.offline import spool
from thyma.offline.context import from_copy
from thyma.repository.marks import HOOK_SECONDS, marked_block
from thyma.shared.errors import ThymaError, Unreachable
from thyma.shared.json_type import Json
from thyma.shared.text.display import shorten, since
from thyma.shared.text.limits import QUERY_BYTES
from thyma.shared.text.redaction import redact

BUDGET_BYTES = 6000
LIMIT = 3
_OFFLINE = (
    "Thyma's server cannot be reached. Memories come by keyword from a local copy, if there is "
    "one, so some may be missing. New ones are queued."
)


def brief(call: HookCall) -> Answer:
    """Brief the agent at the start of a session, on each prompt, and when new mail arrives."""
    moment = call.event.moment
    if moment is Moment.STOP and not (call.is_subagent or call.event.was_interrupted):
        return _hand_over(call)
    if moment not in call.host.context_moments:
        return Answer()
    if call.is_subagent:
        task = new_task(call)
        return Answer(context=_briefing(call, task) if task or not call.session.is_briefed else "")
    is_due = moment in (Moment.SESSION_START, Moment.PROMPT) and not call.is_duplicate
    is_due = is_due or (moment is Moment.TURN and not call.session.is_briefed)
    prompt = call.event.prompt if moment is Moment.PROMPT else ""
    return Answer(context=_briefing(call, prompt) if is_due or _has_new_mail(call) else "")


def _has_new_mail(call: HookCall) -> bool:
    cached = call.server_state.watch_mail(call.session.agent)
    if not call.server_state.is_reachable:
        return False
    return _has_unseen(call, cached or _refresh_pending_mail(call))


def _has_unseen(call: HookCall, mail: PendingMail) -> bool:
    return any(each not in call.session.known for each in (*mail.messages, *mail.requests))


def _refresh_pending_mail(call: HookCall) -> PendingMail:
    mail = PendingMail()
    with suppress(ThymaError):
        mail = call.server_state.with_timeout(
            lambda: fetch_pending_mail(call.target, call.session.agent)
        )
    call.server_state.set_pending_mail(call.session.agent, mail)
    return mail


def _hand_over(call: HookCall) -> Answer:
    """Block the stop for pending requests. Each blocks only once, so the agent is never stuck."""
    session = call.session
    mail = _refresh_pending_mail(call)
    requests = [each for each in mail.requests if each not in session.handed_over]
    if not requests:
        return Answer()
    session.known[:] = [each for each in session.known if each not in requests]
    text = _briefing(call)
    if not any(each in session.known for each in requests):
        return Answer(context=text)
    session.handed_over += requests
    return Answer(hand_over=f"{BEFORE_YOU_STOP} handle this request or decline it.\n\n{text}")


def _briefing(call: HookCall, task: str = "") -> str:
    session, prompt = call.session, _as_query(task)

    def keep_notices(late: Json) -> None:
        # The server sends each change notice only once, so keep those of a late reply.
        call.live.pending.extend(late["notices"])

    problems: list[str] = []
    try:
        reply = call.server_state.with_timeout(lambda: _from_server(call, prompt), keep_notices)
        _adopt_name(call, reply["agent"])
        if not call.is_subagent:
            call.server_state.watch_mail(session.agent)
            call.server_state.set_pending_mail(session.agent, PendingMail.of(reply["waiting"]))
        reply["prompt_block"] = _marked(call, reply)
    except Unreachable:
        reply, problems = _from_copy(call, prompt), [_OFFLINE]
    except ThymaError as error:
        reply, problems = {}, [f"Thyma gave no memories: {error.message} See `thyma doctor`."]
        call.server_state.set_pending_mail(session.agent, PendingMail())

    # Repeated in every briefing, because silence would suggest that no memory applies.
    notices = problems
    if "waiting" in reply and _has_unseen(call, mail := PendingMail.of(reply["waiting"])):
        notices += reply["mail"]
        session.known += {*mail.messages, *mail.requests}.difference(session.known)
    for group in (reply.get("notices", []), [] if call.is_subagent else spool.notices(call.target)):
        notices += call.if_unseen("\n".join(group))
    parts = [
        "" if session.is_briefed else _introduction(call),
        "\n".join(["## Thyma notices", *notices]) if notices else "",
        _recent_sessions(reply.get("sessions", [])),
        reply.get("prompt_block", ""),
    ]
    session.known += reply.get("memory_ids", [])
    session.is_briefed = True
    return "\n\n".join(filter(None, parts))


def _as_query(prompt: str) -> str:
    """Redact the prompt and keep its start and end. The middle is usually pasted text."""
    side = QUERY_BYTES // 4
    # Redact more than is kept, so that the final cut cannot leave half a secret.
    wide = prompt if len(prompt) < 4 * side else f"{prompt[: 2 * side]}\n{prompt[-2 * side :]}"
    raw = redact(wide).text.replace("\0", " ").encode(errors="ignore")
    kept = raw if len(raw) <= 2 * side else raw[:side] + b"\n" + raw[-side:]
    return kept.decode(errors="ignore").strip()


def _from_server(call: HookCall, prompt: str) -> Json:
    # The agent's name may depend on the tool token, which the first hook has yet to request.
    use_tool_token(call.target.connect())
    name = agent_name(call.target, call.host.name, call.session)
    api = call.connect()
    api.set_identity(name.name, None)
    body = {
        "agent": name.name,
        "follow_rename": name.follows_renames,
        "tool": call.host.name,
        "earlier_name": "" if call.session.is_briefed else earlier_name(call.target, call.session),
        "subagent": call.is_subagent,
        "starting": not call.session.is_briefed,
        "prompt": prompt,
        "known": call.session.known.copy(),
        "loaded": loaded_by_tool(call),
        "limit": LIMIT,
        "budget": BUDGET_BYTES,
    }
    return dict(api.post_idempotent(api.project_path("hooks", "briefing"), body))


def _marked(call: HookCall, reply: Json) -> str:
    block = reply["prompt_block"]
    characters = BUDGET_BYTES - len(block.encode()) + len(block)
    return marked_block(call.target.worktree, reply, budget=characters, seconds=HOOK_SECONDS)


def _adopt_name(call: HookCall, current: str) -> None:
    local = agent_name(call.target, call.host.name, call.session)
    call.session.agent = local.name
    if local.saved_for and current.casefold() != local.name.casefold():
        is_earlier = current.casefold() == earlier_name(call.target, call.session).casefold()
        folder = call.target.worktree if is_earlier else local.saved_for
        save_agent_name(folder, call.host.name, current, as_default=False)
        call.session.agent = current


def _from_copy(call: HookCall, prompt: str) -> Json:
    found = from_copy(
        call.target,
        call.session.agent,
        prompt,
        limit=LIMIT,
        # This budget counts characters, each of which may take three bytes.
        budget=BUDGET_BYTES // 3,
        from_hook=True,
        known=call.session.known,
        loaded=loaded_by_tool(call),
        git_seconds=HOOK_SECONDS,
    )
    return found or {}


def _introduction(call: HookCall) -> str:
    name = shlex.quote(call.session.agent)
    lines = [
        f"This project's agents share a memory, Thyma, and you are its agent `{name}`. "
        f'Before each task, run `thyma context {name} "THE TASK"`. The `thyma` skill says what to '
        "save. If a sandbox blocks the command, use the `thyma` MCP tools."
    ]
    if call.is_subagent:
        lines.append("Leave `thyma inbox` and `thyma close` to the agent that started you.")
    program = bin_folder(call.target.environment) / "thyma"
    path = call.target.environment.get("PATH", "").removeprefix(f"{program.parent}:")
    if not shutil.which("thyma", path=path) and program.exists():
        lines.append(f"`thyma` is not on your PATH, so run it as `{shlex.quote(str(program))}`.")
    return " ".join(lines)


def _recent_sessions(sessions: list[Json]) -> str:
    lines = [
        f"- [{each['id']}, {since(each['ended_at'])}] " + shorten(each["title"], 120)
        for each in sessions
    ]
    heading = "## Your recent sessions (`thyma resume AGENT SESSION` shows what one learned)"
    return "\n".join([heading, *lines]) if lines else ""
