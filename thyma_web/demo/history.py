"""A month of the demo team's work, replayed through the real write functions and backdated."""

import tomllib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from importlib.resources import files
from typing import Any

from django.utils import timezone

from agents.sessions import close_session
from agents.writes import ensure_agent, set_coordinator
from memories.access import live
from memories.context import ContextRequest
from memories.models import MemoryType
from memories.search import embedder, embedding
from memories.writes.drafts import Draft, Words
from memories.writes.edit import Edit, edit_memory
from memories.writes.remove import delete_memories
from memories.writes.write import write_memories
from projects.access import Actor
from projects.tokens import create_token
from thyma.shared.checkout import Checkout
from thyma_web.demo.events import Event
from thyma_web.workflows.briefing import deliver_briefing

Table = dict[str, Any]
COMMIT = "5eed" * 10
_STORY = tomllib.loads(files(__package__).joinpath("history.toml").read_text("utf-8"))


def add_team(owner: Actor) -> None:
    for name, tool in _STORY["tools"].items():
        _connect(owner, name, tool)
    set_coordinator(owner, _STORY["coordinator"])


def events(owner: Actor) -> Iterator[Event]:
    for session in _STORY["sessions"]:
        yield Event(session["hours_ago"], partial(_replay_session, owner, session))
    for fix in _STORY["corrections"]:
        yield Event(fix["hours_ago"], partial(_correct, owner, fix))


def _correct(owner: Actor, fix: Table) -> None:
    wrong = live(owner).get(body__startswith=fix["starting"]).public_id
    if "text" in fix:
        edit_memory(owner, wrong, Edit(words=Words(text=fix["text"])), version=None)
    else:
        delete_memories(owner, [wrong])


def _connect(owner: Actor, name: str, tool: str) -> None:
    agent = ensure_agent(owner, name)
    agent.tool = tool
    agent.save(update_fields=["tool"])
    # The secret is discarded, so the token cannot be used.
    create_token(owner, name=f"Demo: {tool}", project=owner.project, agent_id=agent.pk)


def as_agent(owner: Actor, name: str, session_key: str = "") -> Actor:
    tokens = owner.project.tokens.filter(agent__name=name)
    tokens.update(last_used_at=timezone.now())
    return replace(owner, token=tokens.first(), session_key=session_key)


def _replay_session(owner: Actor, session: Table) -> None:
    name = session["agent"]
    actor = as_agent(owner, name)
    embed_new_memories(actor)
    deliver_briefing(actor, ContextRequest(agent_name=name, task=session["task"]))
    for memory in map(dict, session["memories"]):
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
    if "title" in session:
        close_session(actor, name, session["title"])


def embed_new_memories(actor: Actor) -> None:
    """The demo is one transaction, and its briefings cannot wait for the commit."""
    if model := embedder.current():
        waiting = embedding.pending([actor.project.pk], model.label).values("memory")
        if memories := list(actor.project.memories.filter(pk__in=waiting)):
            embedding.store(embedding.compute(memories, model))
