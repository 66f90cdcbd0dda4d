"""The demo's recent sessions: what the hooks told each agent, and what the agent did then."""

import tomllib
from collections.abc import Iterator
from datetime import timedelta
from functools import partial
from importlib.resources import files

from django.utils import timezone

from agents.sessions import close_session
from memories.context import ContextRequest
from memories.experience import guard
from memories.matches import find_matches, log_shown
from memories.models import BriefingLog, Memory, WarningLog
from memories.models.serving import Route
from memories.writes.feedback import give_feedback
from projects.access import Actor
from thyma.shared.text import ids
from thyma.shared.text.feedback import Verdict
from thyma_web.demo.events import Event
from thyma_web.demo.history import Table, as_agent, embed_new_memories
from thyma_web.workflows.briefing import deliver_briefing

_BETWEEN_STEPS = timedelta(minutes=4)


def events(owner: Actor) -> Iterator[Event]:
    story = tomllib.loads(files(__package__).joinpath("sessions.toml").read_text("utf-8"))
    for session in story["sessions"]:
        yield Event(session["hours_ago"], partial(_replay_session, owner, session))


def _replay_session(owner: Actor, session: Table) -> None:
    name = session["agent"]
    actor = as_agent(owner, name, session_key=f"demo {session['hours_ago']}")
    embed_new_memories(owner)
    known: set[str] = set()
    for step in session["steps"]:
        known.update(_replay_step(actor, name, step, known))
    _space_out(close_session(actor, name, session["title"]).session_id)


def _replay_step(actor: Actor, name: str, step: Table, known: set[str]) -> list[str]:
    """Returns the IDs of the memories that it was served."""
    if "prompt" in step:
        asked = ContextRequest(
            agent_name=name, task=step["prompt"], limit=3, from_hook=True, known=known
        )
        return list(map(str, deliver_briefing(actor, asked).context.served))
    if "file" in step or "error" in step:
        file, error = step.get("file", ""), step.get("error", "")
        matches = find_matches(actor, name, [file] if file else [], [error] if error else [])
        shown, route = [each.id for each in matches], Route.FILE if file else Route.ERROR
        log_shown(actor, name, shown, route=route, size=None, file=file, at=timezone.now())
        return shown
    if "feedback" in step:
        memory = _containing(actor, step["of"])
        give_feedback(actor, str(memory), Verdict(step["feedback"]), task=step.get("task", ""))
    else:
        _warn(actor, step)
    return []


def _containing(actor: Actor, words: str) -> Memory:
    """Not through the agent's token, which cannot read another agent's failures."""
    return actor.project.memories.get(body__contains=words, deleted_at=None)


def _warn(actor: Actor, step: Table) -> None:
    kind, name = "rule", step.get("denial", "")
    if "warning" in step:
        memory = _containing(actor, step["warning"])
        kind, name = f"{memory.source}s", str(memory)
    report_id = ids.new_id("")
    guard.count_warning(
        actor, kind, name, denied="denial" in step, at=timezone.now(), report_id=report_id
    )
    if step.get("changed"):
        guard.record_changed_command(actor, report_id)


def _space_out(session_id: str) -> None:
    logs = (
        model.objects.filter(session__public_id=session_id) for model in (BriefingLog, WarningLog)
    )
    rows = sorted((row for log in logs for row in log), key=lambda row: row.created_at)
    for position, row in enumerate(rows):
        row.created_at += position * _BETWEEN_STEPS
        row.save(update_fields=["created_at"])
