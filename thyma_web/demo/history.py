"""A month of the demo team's work, replayed through the real write functions and backdated."""

import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from importlib.resources import files
from typing import Any

from django.db.models import F, QuerySet
from django.utils import timezone

from agents.models import WorkSession
from agents.sessions import close_session
from agents.writes import ensure_agent, set_coordinator
from memories.access import live
from memories.context import ContextRequest
from memories.models import BriefingLog, MemoryType, Serving, WarningLog
from memories.search import embedder, embedding
from memories.writes.drafts import Draft, Words
from memories.writes.edit import Edit, edit_memory
from memories.writes.remove import delete_memories
from memories.writes.write import write_memories
from projects.access import Actor
from projects.tokens import create_token
from thyma.shared.checkout import Checkout
from thyma_web.workflows.briefing import deliver_briefing

Table = dict[str, Any]
COMMIT = "5eed" * 10


def replay(owner: Actor) -> None:
    story = tomllib.loads(files(__package__).joinpath("history.toml").read_text("utf-8"))
    team = {name: _connect(owner, name, tool) for name, tool in story["tools"].items()}
    set_coordinator(owner, story["coordinator"])
    for session in story["sessions"]:
        with backdated(owner, timedelta(hours=session["hours_ago"])):
            _replay_session(team[session["agent"]], session)
    for fix in story["corrections"]:
        with backdated(owner, timedelta(hours=fix["hours_ago"])):
            wrong = live(owner).get(body__startswith=fix["starting"]).public_id
            if "text" in fix:
                edit_memory(owner, wrong, Edit(words=Words(text=fix["text"])), version=None)
            else:
                delete_memories(owner, [wrong])


def _connect(owner: Actor, name: str, tool: str) -> Actor:
    agent = ensure_agent(owner, name)
    agent.tool = tool
    agent.save(update_fields=["tool"])
    # The secret is discarded, so the token cannot be used.
    issued = create_token(owner, name=f"Demo: {tool}", project=owner.project, agent_id=agent.pk)
    return replace(owner, token=issued.token)


def as_agent(owner: Actor, name: str, session_key: str = "") -> Actor:
    token = owner.project.tokens.filter(agent__name=name).first()
    return replace(owner, token=token, session_key=session_key)


def _replay_session(actor: Actor, session: Table) -> None:
    name = session["agent"]
    deliver_briefing(actor, ContextRequest(agent_name=name, task=session["task"]))
    for memory in session["memories"]:
        draft = Draft(
            agent=name,
            type=MemoryType(memory.pop("type")),
            tags=memory.pop("tags", []),
            cues=memory.pop("cues", []),
            paths=memory.pop("paths", []),
            checkout=Checkout(COMMIT, files=cited) if (cited := memory.pop("cites", [])) else None,
            pinned=memory.pop("pinned", False),
            private=memory.pop("private", False),
            words=Words(**memory),
        )
        write_memories(actor, [draft], source="demo")
    embed_new_memories(actor)
    actor.project.tokens.filter(agent__name=name).update(last_used_at=timezone.now())
    if "title" in session:
        close_session(actor, name, session["title"])


def embed_new_memories(actor: Actor) -> None:
    """The demo is one transaction, and its briefings cannot wait for the commit."""
    if model := embedder.current():
        waiting = embedding.pending([actor.project.pk], model.label).values("memory")
        if memories := list(actor.project.memories.filter(pk__in=waiting)):
            embedding.store(embedding.compute(memories, model))


@contextmanager
def backdated(owner: Actor, age: timedelta) -> Iterator[None]:
    started = timezone.now()
    yield
    project = owner.project
    dated: list[tuple[QuerySet[Any], str]] = [
        (project.memories.all(), "created_at updated_at reinforced_at deleted_at"),
        (project.changes.all(), "created_at"),
        (project.tokens.all(), "last_used_at"),
        (project.agents.all(), "last_read_at last_write_at"),
        (WorkSession.objects.filter(agent__project=project), "started_at last_active_at closed_at"),
        (BriefingLog.objects.filter(project=project), "created_at"),
        (Serving.objects.filter(project=project), "served_at"),
        (WarningLog.objects.filter(warning__project=project), "created_at"),
        (project.warning_counts.all(), "last_fired_at"),
    ]
    for rows, moments in dated:
        for moment in moments.split():
            rows.filter(**{f"{moment}__gte": started}).update(**{moment: F(moment) - age})
