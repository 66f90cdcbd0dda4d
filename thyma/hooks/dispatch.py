"""Dispatching a hook: parse its payload, run every handler, and render their answers."""

import json
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path

from thyma.client.agent_name import agent_name
from thyma.client.connection import Target
from thyma.client.records import short_digest, stamp_of
from thyma.client.tool_session import LIVE_SECONDS, ToolSession, load_session, session_file
from thyma.guard.corrections.hook import capture_prompt
from thyma.guard.failures.hook import capture_outcome
from thyma.guard.hook import deny_or_warn
from thyma.guard.proof.hook import track_own_work
from thyma.hooks.at_error import recall_at_error
from thyma.hooks.at_file import recall_at_file
from thyma.hooks.briefing import brief
from thyma.hooks.call import HookCall, LiveSession
from thyma.hooks.last_run import record_run
from thyma.hooks.lessons import ask_for_lessons
from thyma.hooks.log import log_failure
from thyma.hooks.memory_files import watch_memory_files
from thyma.hooks.pause import paused_until
from thyma.hooks.project import locate_session
from thyma.hooks.server_state import ServerState
from thyma.hooks.subagents import attribute, new_subagent
from thyma.hosts import HOSTS
from thyma.hosts.base import Host
from thyma.hosts.events import Answer, Event, Moment
from thyma.hosts.settings import Scope
from thyma.shared.errors import ThymaError, Unreachable
from thyma.shared.text.display import terminal_safe_json

# Every handler sees every event. Their text is joined in this order and truncated from the end.
HANDLERS: tuple[Callable[[HookCall], Answer], ...] = (
    deny_or_warn,
    track_own_work,
    capture_prompt,
    capture_outcome,
    recall_at_error,
    recall_at_file,
    watch_memory_files,
    brief,
    ask_for_lessons,
)
# Below every tool's limit. The lowest are 10,000 characters and, in Codex, about 2,500 tokens.
CONTEXT_BYTES = 9000
# A hook that is installed for both the project and the user fires twice within this time.
_DUPLICATE_SECONDS = 3
_MAX_KNOWN = 2000
_TRUNCATED = "(Cut to fit. `thyma context` has the rest.)"


class Hooks:
    def __init__(self, watch: Callable[[Target, str], ServerState]) -> None:
        self._watch = watch
        self._sessions: dict[Path, LiveSession] = {}
        self._lock = threading.Lock()

    def answer(
        self, host_name: str, moment: str, environment: Mapping[str, str], raw: bytes
    ) -> bytes:
        """The hook's output. It is empty for a payload that cannot be parsed."""
        if host_name == moment == "ping":
            return b'{"pong": true}\n'
        try:
            payload = json.loads(raw.decode("utf-8-sig", errors="replace"))
            installed, parsed_moment = HOSTS[host_name], Moment(moment)
        except (ValueError, KeyError, RecursionError):
            return b""
        if not isinstance(payload, dict):
            return b""
        host = HOSTS[installed.real_sender(payload, environment)]
        can_ask = partial(host.can_ask, payload, environment)
        event = replace(host.parse(parsed_moment, payload), can_ask=can_ask)
        output = host.render(event, self._answer(host, installed, event, environment, hash(raw)))
        if not (output or parsed_moment in host.json_moments):
            return b""
        return terminal_safe_json(json.dumps(output, ensure_ascii=False)).encode() + b"\n"

    def _answer(
        self, host: Host, installed: Host, event: Event, environment: Mapping[str, str], digest: int
    ) -> Answer:
        folder = Path(event.folder or environment.get("PWD", ""))
        if paused_until() or not (event.session and folder.is_absolute()):
            return Answer()
        try:
            target = locate_session(host.name, event, folder, environment)
        except (Unreachable, OSError, ValueError):
            return Answer()
        except ThymaError as error:
            is_start = event.moment is Moment.SESSION_START
            notice = f"Thyma is not connected here. Tell the user: {error.message}"
            return Answer(context=_join_and_truncate([notice]) if is_start else "")
        if not target.named_project or (host is not installed and _has_own_hooks(host, target)):
            return Answer()
        record_run(target.worktree, host.name, event.moment)
        return self._handle(host, event, target, digest)

    def _handle(self, host: Host, event: Event, target: Target, digest: int) -> Answer:
        def run(live: LiveSession) -> Answer:
            call = HookCall(host, event, target, live, self._watch(target, live.record.agent))
            return _run_handlers(call, hash((digest, event.moment)))

        # A digest, since the ID is written to disk and could be any text.
        fresh = ToolSession(host.name, short_digest(event.session), began_in=str(target.worktree))
        with self._open(target, event.session, fresh) as live:
            event = attribute(host, event, live)
            if not event.subagent_id:
                return run(live)
            fresh = new_subagent(live.record)
        with self._open(target, event.subagent_id, fresh) as live:
            if live.record.id != fresh.id:
                live.record = fresh
            return run(live)

    @contextmanager
    def _open(self, target: Target, session_id: str, fresh: ToolSession) -> Iterator[LiveSession]:
        """Lock and load a session, and save it afterwards."""
        path = session_file(target.worktree, fresh.host, session_id)
        live = self._session(path, fresh)
        with live.lock:
            # Another process may have changed the file: hooks run in-process while the daemon is
            # stalled.
            if stamp_of(path) != live.stamp:
                live.record = load_session(path) or live.record
            before = {name: copy(value) for name, value in vars(live.record).items()}
            agent = agent_name(target, fresh.host, live.record).name
            if live.record.agent != agent:
                live.record.agent = agent
                live.record.forget_context()
            live.record.folder = str(target.folder)
            yield live
            with suppress(OSError):
                if vars(live.record) == before and path.exists():
                    path.touch()
                else:
                    live.record.save(path)
            live.stamp = stamp_of(path)

    def _session(self, path: Path, fresh: ToolSession) -> LiveSession:
        now = time.monotonic()
        with self._lock:
            if path not in self._sessions:
                active = (
                    each for each in self._sessions.items() if now - each[1].used_at < LIVE_SECONDS
                )
                self._sessions = dict(active) | {path: LiveSession(fresh)}
            self._sessions[path].used_at = now
            return self._sessions[path]


def _has_own_hooks(host: Host, target: Target) -> bool:
    scopes = (Scope(root, target.environment) for root in (target.worktree, None))
    return any(map(host.is_installed, scopes))


def _run_handlers(call: HookCall, digest: int) -> Answer:
    live, event, now = call.live, call.event, time.monotonic()
    while live.recent and now - live.recent[oldest := next(iter(live.recent))] > _DUPLICATE_SECONDS:
        del live.recent[oldest]
    call = replace(call, is_duplicate=digest in live.recent)
    if event.loses_context and not (call.is_duplicate and event.moment is Moment.SESSION_START):
        live.record.forget_context()
        live.recent = {}

    answers = [_run_safely(handler, call) for handler in HANDLERS]
    del live.record.known[:-_MAX_KNOWN]
    live.pending += [answer.context for answer in answers if answer.context]
    context = ""
    if event.moment in call.host.context_moments:
        context, live.pending = _join_and_truncate(live.pending), []
    live.recent.setdefault(digest, time.monotonic())
    return Answer(
        context=context,
        deny=_join_and_truncate([each.deny for each in answers]),
        ask=_join_and_truncate([each.ask for each in answers]),
        hand_over=_join_and_truncate([each.hand_over for each in answers]),
        user_message=_join_and_truncate([each.user_message for each in answers]),
    )


def _run_safely(handler: Callable[[HookCall], Answer], call: HookCall) -> Answer:
    """Log a handler's exception, so that the other handlers still answer."""
    try:
        return handler(call)
    except Exception as error:
        log_failure(error)
        return Answer()


def _join_and_truncate(parts: list[str]) -> str:
    raw = "\n\n".join(filter(None, parts)).encode(errors="replace")
    if len(raw) <= CONTEXT_BYTES:
        return raw.decode()
    start = raw[: CONTEXT_BYTES - len(_TRUNCATED) - 1].decode(errors="ignore")
    whole_lines = start.rpartition("\n")[0]
    return f"{whole_lines or start}\n{_TRUNCATED}"
