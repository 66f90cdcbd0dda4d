"""Telling the agent who it is, what it should know, and what waits for it."""

import shlex
import shutil
from contextlib import suppress

from thyma.client.agent_name import agent_name, save_agent_name
from thyma.client.tool_token import use_tool_token
from thyma.hooks.call import HookCall
from thyma.hooks.server_state import Waiting, waiting_for
from thyma.hosts.events import BEFORE_YOU_STOP, Answer, Moment
from thyma.hosts.settings import bin_folder
from thyma.offline import spool
from thyma.offline.context import STRICT_FLOOR, from_copy
from thyma.shared.errors import ThymaError, Unreachable
from thyma.shared.json_type import Json
from thyma.shared.text.display import shorten, since
from thyma.shared.text.limits import QUERY_BYTES
from thyma.shared.text.redaction import redact

BUDGET_BYTES = 6000
LIMIT = 3
_MAX_KNOWN = 2000
_OFFLINE = (
    "Thyma's server cannot be reached. Memories come by keyword from a local copy, if there is "
    "one, so some may be missing. New ones are queued."
)


def brief(visit: HookCall) -> Answer:
    """At a session's start, on a prompt, and whenever mail has come."""
    moment = visit.event.moment
    if moment is Moment.STOP:
        return _hand_over(visit)
    if moment not in visit.host.listens_at:
        return Answer()
    is_due = moment in (Moment.SESSION_START, Moment.PROMPT) and not visit.is_echo
    is_due = is_due or (moment is Moment.TURN and not visit.session.is_briefed)
    return Answer(context=_briefing(visit) if is_due or _has_new_mail(visit) else "")


def _has_new_mail(visit: HookCall) -> bool:
    heard = visit.news.listen(visit.session.agent)
    return visit.news.is_reachable and _is_news(visit, heard or _ask_what_waits(visit))


def _is_news(visit: HookCall, waiting: Waiting) -> bool:
    return any(each not in visit.session.known for each in (*waiting.messages, *waiting.requests))


def _ask_what_waits(visit: HookCall) -> Waiting:
    waiting = Waiting()
    with suppress(ThymaError):
        waiting = visit.news.in_time(lambda: waiting_for(visit.target, visit.session.agent))
    visit.news.hear(visit.session.agent, waiting)
    return waiting


def _hand_over(visit: HookCall) -> Answer:
    """Each request holds the agent back once, so one that it cannot do never traps it."""
    session = visit.session
    requests = [each for each in _ask_what_waits(visit).requests if each not in session.handed_over]
    if not requests:
        return Answer()
    session.known[:] = [each for each in session.known if each not in requests]
    text = _briefing(visit)
    if not any(each in session.known for each in requests):
        return Answer(context=text)
    session.handed_over += requests
    return Answer(hand_over=f"{BEFORE_YOU_STOP} handle this request or decline it.\n\n{text}")


def _briefing(visit: HookCall) -> str:
    session = visit.session
    prompt = _as_query(visit.event.prompt) if visit.event.moment is Moment.PROMPT else ""

    def keep_notices(late: Json) -> None:
        # The server tells of a correction only once.
        visit.live.pending.extend(late["notices"])

    trouble: list[str] = []
    try:
        reply = visit.news.in_time(lambda: _from_server(visit, prompt), keep_notices)
        _adopt_name(visit, reply["agent"])
        visit.news.listen(session.agent)
        visit.news.hear(session.agent, Waiting.of(reply["waiting"]))
    except Unreachable:
        reply, trouble = _from_copy(visit, prompt), [_OFFLINE]
    except ThymaError as error:
        reply, trouble = {}, [f"Thyma gave no memories: {error.message} See `thyma doctor`."]
        visit.news.hear(session.agent, Waiting())

    # Said each time, since silence would mean that no memory applies.
    notices = trouble
    if "waiting" in reply and _is_news(visit, waiting := Waiting.of(reply["waiting"])):
        notices += reply["mail"]
        session.known += {*waiting.messages, *waiting.requests}.difference(session.known)
    for group in (reply.get("notices", []), spool.notices(visit.target)):
        notices += visit.once("\n".join(group))
    parts = [
        "" if session.is_briefed else _introduction(visit),
        "\n".join(["## Thyma notices", *notices]) if notices else "",
        _recent_sessions(reply.get("sessions", [])),
        reply.get("prompt_block", ""),
    ]
    session.known += reply.get("memory_ids", [])
    del session.known[:-_MAX_KNOWN]
    session.is_briefed = True
    return "\n\n".join(filter(None, parts))


def _as_query(prompt: str) -> str:
    """A long prompt's start and end: what is asked is seldom in the middle of a pasted log."""
    side = QUERY_BYTES // 4
    # Wider than what is kept, so that the last cut cannot leave half a secret.
    wide = prompt if len(prompt) < 4 * side else f"{prompt[: 2 * side]}\n{prompt[-2 * side :]}"
    raw = redact(wide).text.replace("\0", " ").encode(errors="ignore")
    kept = raw if len(raw) <= 2 * side else raw[:side] + b"\n" + raw[-side:]
    return kept.decode(errors="ignore").strip()


def _from_server(visit: HookCall, prompt: str) -> Json:
    # The agent's name may depend on the token, which the very first hook has yet to get.
    use_tool_token(visit.target.connect())
    name = agent_name(visit.target, visit.host.name)
    api = visit.connect()
    api.set_identity(name.name, None)
    body = {
        "agent": name.name,
        "follow_rename": name.follows_renames,
        "tool": visit.host.name,
        "starting": not visit.session.is_briefed,
        "prompt": prompt,
        "known": visit.session.known.copy(),
        "limit": LIMIT,
        "budget": BUDGET_BYTES,
    }
    return dict(api.read(api.project_path("hooks", "briefing"), body))


def _adopt_name(visit: HookCall, current: str) -> None:
    ours = agent_name(visit.target, visit.host.name)
    visit.session.agent = ours.name
    if ours.follows_renames and current.casefold() != ours.name.casefold():
        save_agent_name(visit.target.worktree, visit.host.name, current, as_default=False)
        visit.session.agent = current


def _from_copy(visit: HookCall, prompt: str) -> Json:
    found = from_copy(
        visit.target,
        visit.session.agent,
        prompt,
        limit=LIMIT,
        # In characters here, each of which may take three bytes.
        budget=BUDGET_BYTES // 3,
        floor=STRICT_FLOOR,
        known=visit.session.known,
    )
    return found or {}


def _introduction(visit: HookCall) -> str:
    name = shlex.quote(visit.session.agent)
    lines = [
        f"This project's agents share a memory, Thyma, and you are its agent `{name}`. "
        f'Before each task, run `thyma context {name} "THE TASK"`. The `thyma` skill says what to '
        "save. If a sandbox blocks the command, use the `thyma` MCP tools."
    ]
    program = bin_folder(visit.target.environment) / "thyma"
    path = visit.target.environment.get("PATH", "").removeprefix(f"{program.parent}:")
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
