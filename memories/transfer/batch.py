"""The state of one import batch: its cached lookups and its result."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime

from pydantic import ValidationError

from agents.models import Agent, WorkSession
from agents.writes import ensure_agent
from memories.access import by_any_id
from memories.journal import Journal
from memories.models import Memory
from projects.errors import Invalid, Refusal
from projects.validation import Redactor, quoted
from thyma.shared.transfer.records import Problem


class RecordProblem(Problem):
    """A record that was not imported, and why."""


@dataclass(frozen=True)
class PlannedMemory:
    """A memory as it would be stored, with its secrets redacted."""

    line: int
    agent: str
    type: str
    title: str | None
    text: str
    tags: list[str]
    private: bool
    user_id: str | None
    created_at: datetime

    @classmethod
    def of(cls, memory: Memory, line: int) -> "PlannedMemory":
        words = memory.title or None, memory.text
        readers = memory.private, memory.end_user or None
        return cls(
            line, memory.agent.name, memory.type, *words, memory.tags, *readers, memory.created_at
        )


@dataclass
class Imported:
    change: str | None = None
    added: int = 0
    restored: int = 0
    known: int = 0
    # Rows that are marked as deleted or expired.
    skipped: int = 0
    private: int = 0
    # In a dry run, the memories that would be added, and a key for each.
    memories: list[PlannedMemory] = field(default_factory=list)
    planned: list[str] = field(default_factory=list)
    problems: list[RecordProblem] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    redacted: list[str] = field(default_factory=list)


class Batch:
    def __init__(self, journal: Journal, *, dry_run: bool) -> None:
        self.journal, self.dry_run = journal, dry_run
        self.actor, self.project = journal.actor, journal.project
        self.result = Imported()
        self.redactor = Redactor()
        self._agents: dict[str, Agent] = {}

    def agent(self, name: str) -> Agent:
        if name not in self._agents:
            self._agents[name] = ensure_agent(self.actor, name)
        return self._agents[name]

    def sessions(self, ids: Collection[str | None]) -> dict[str | None, WorkSession]:
        """Look up work sessions by their IDs in the imported file."""
        wanted = {each: each for each in ids if each}
        keys = {imported_key(each): each for each in wanted}
        own = WorkSession.objects.filter(agent__project=self.project)
        found: dict[str | None, WorkSession] = {keys[s.key]: s for s in own.filter(key__in=keys)}
        return found | {s.public_id: s for s in own.filter(public_id__in=wanted)}

    def imported(self, memory_id: str) -> Memory | None:
        """The memory with this ID, or None if no import created it: those must not be altered."""
        memory = by_any_id(self.actor, [memory_id]).get(memory_id)
        if memory is None:
            raise Invalid(f"It belongs to {quoted(memory_id)}, which was not imported.")
        return memory if hasattr(memory, "origin") else None

    def remark(self, message: str) -> None:
        if message not in self.result.remarks:
            self.result.remarks.append(message)

    @contextmanager
    def reporting(self, line: int) -> Iterator[None]:
        """Report a validation error as a problem with this line, and carry on with the batch."""
        try:
            yield
        except Refusal as refusal:
            self.result.problems.append(RecordProblem(line, refusal.message))
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"]))[:80]
            cause = first["msg"].removeprefix("Value error, ")
            self.result.problems.append(RecordProblem(line, f"{place}: {cause}."))


def imported_key(session_id: str) -> str:
    """The key of an imported session, by which it is found if its ID was already taken."""
    return f"imported:{session_id}"[:200]
