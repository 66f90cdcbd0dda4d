"""Taking in the entries that `tidy` moves out of a memory file."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from agents.roster import ensure_agent
from memories.access import SHARED, live
from memories.copies import live_twin
from memories.drafts import Words, clean_content
from memories.journal import Event, Journal, record, require_allowed
from memories.models import Action, Memory, MemoryType, MovedEntry
from memories.models.memory import Content
from memories.writing import store
from projects.access import Actor
from projects.errors import Invalid
from projects.intake import Redactor

SOURCE = "tidy"


@dataclass(frozen=True, kw_only=True)
class Entry:
    line: int
    title: str
    when: str
    text: str
    original: str


@dataclass(frozen=True)
class Moved:
    change: str | None
    # One for each entry, in order. None for one that would not read back exactly.
    ids: list[str | None]


def move_entries(
    actor: Actor,
    agent_name: str,
    entries: Sequence[Entry],
    *,
    path: str,
    fingerprint: str,
    reword: bool = False,
) -> Moved:
    """With `reword`, an entry that the agent moved before takes the new title and trigger."""
    require_allowed(actor, Action.TIDY)
    if len({entry.line for entry in entries}) < len(entries):
        raise Invalid("Two entries have the same line. Give each the line of its own pointer.")
    path = Redactor().clean(path, "path")
    contents = {entry: content for entry in entries if (content := _exact_content(entry))}
    with record(actor, Action.TIDY) as journal:
        journal.agent = ensure_agent(actor, agent_name)
        memories = _find_or_store(journal, list(contents.values()), reword)
        MovedEntry.objects.bulk_create(
            (
                MovedEntry(
                    memory=memories[entry.text],
                    digest=_digest(entry.text),
                    fingerprint=fingerprint,
                    line=entry.line,
                    original=entry.original,
                    path=path,
                )
                for entry in contents
            ),
            update_conflicts=True,
            unique_fields=["memory", "fingerprint", "line"],
            update_fields=["digest", "original", "path", "is_pointed_at", "moved_at"],
        )
    ids = [memories[entry.text].public_id if entry in contents else None for entry in entries]
    return Moved(journal.change_id, ids)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _exact_content(entry: Entry) -> Content | None:
    # The original is the note's own text, so it holds nothing that escapes the note's checks.
    if not entry.text.startswith(entry.original.replace("\r\n", "\n").replace("\r", "\n").strip()):
        raise Invalid(f"The original of line {entry.line} is not how its text begins.")
    redactor = Redactor()
    words = Words(title=entry.title, when=entry.when, text=entry.text)
    content = clean_content(MemoryType.NOTE, words, redactor)
    return None if redactor.kinds or content.body != entry.text else content


def _find_or_store(journal: Journal, contents: list[Content], reword: bool) -> dict[str, Memory]:
    """A memory for each text. Whoever moved a text first owns it, in every worktree."""
    actor, agent = journal.actor, journal.agent
    wanted = {content.body: content for content in reversed(contents)}
    moved_before = MovedEntry.objects.filter(digest__in=[_digest(text) for text in wanted])
    earlier = live(actor).filter(SHARED, pk__in=moved_before.values("memory")).order_by("-id")
    found = {memory.body: memory for memory in earlier if memory.body in wanted}
    if reword:
        for memory in found.values():
            if agent and memory.agent_id == agent.pk:
                _reword(journal, memory, wanted[memory.body])
    new = []
    for text in dict.fromkeys(content.body for content in contents):
        if text not in found:
            memory = Memory(project=actor.project, agent=agent, type=MemoryType.NOTE, source=SOURCE)
            memory.set_content(wanted[text])
            new.append(memory)
    return found | {memory.body: memory for memory, _ in store(journal, new)}


def _reword(journal: Journal, memory: Memory, content: Content) -> None:
    if memory.content != content:
        memory.set_content(content)
        if live_twin(memory) is None:
            journal.save([memory], Event.EDITED)
