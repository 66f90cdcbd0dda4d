"""Storing the entries that `tidy` moves out of a memory file."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from django.db.models import Q

from agents.models import FilePointer
from agents.writes import ensure_agent
from memories.access import SHARED, access_changeable_memory, live
from memories.journal import Event, Journal, record, record_job, require_allowed
from memories.models import Action, Memory, MemoryType, MovedEntry, Revision
from memories.models.memory import Content
from memories.writes.copies import live_duplicate
from memories.writes.drafts import MAX_TAGS, Words, clean_content, clean_cues, merge_cues
from memories.writes.write import store
from projects.access import Actor, access_personal
from projects.errors import Invalid
from projects.validation import Redactor
from thyma.shared.text.scopes import ONLY_IN, only_in, without_only_in

SOURCE = "tidy"


@dataclass(frozen=True, kw_only=True)
class Entry:
    line: int
    title: str
    when: str
    text: str
    original: str
    cues: tuple[str, ...] = ()


@dataclass(frozen=True)
class Moved:
    change: str | None
    # One per entry, in order. None if the entry could not be stored unchanged.
    ids: list[str | None]


def move_entries(
    actor: Actor,
    agent_name: str,
    entries: Sequence[Entry],
    *,
    path: str,
    fingerprint: str,
    reword: bool = False,
    private: bool = False,
    everywhere: bool = False,
) -> Moved:
    """With `reword`, an entry that the agent moved before gets the new `title` and `when`.

    `private` means that the file is a person's own. Its entries become personal memories, served
    in this project alone unless they apply `everywhere`. A token that cannot reach personal
    memories stores them as private ones.
    """
    require_allowed(actor, Action.TIDY)
    if len({entry.line for entry in entries}) < len(entries):
        raise Invalid("Two entries have the same line. Give each the line of its own pointer.")
    path = Redactor().clean(path, "path")
    contents = {entry: content for entry in entries if (content := _exact_content(entry))}
    cues = {entry.text: clean_cues(entry.cues, Redactor()) for entry in contents}
    if private:
        make_private(actor, path)
    is_personal = private and actor.reaches_personal
    tags = only_in(actor.project.public_id) if is_personal and not everywhere else []
    writer = access_personal(actor) if is_personal else actor
    with record(writer, Action.TIDY) as journal:
        journal.agent = ensure_agent(writer, agent_name)
        wanted = list(contents.values())
        memories = _find_or_store(journal, wanted, cues, reword, private and not is_personal, tags)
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
    stored = [memories[entry.text].public_id if entry in contents else None for entry in entries]
    return Moved(journal.change_id, stored)


def update_topic(actor: Actor, memory_id: str, text: str) -> bool:
    """Update a note from its topic file, unless it was edited in Thyma. Returns whether it did."""
    with record(actor, Action.TIDY) as journal:
        memory = access_changeable_memory(actor, memory_id)
        unedited = memory.moved_from.filter(digest=_digest(memory.body)).first()
        if unedited is None or not memory.is_live:
            return False
        content = _exact_content(
            Entry(
                line=0, title=memory.title, when=memory.when, text=text, original=unedited.original
            )
        )
        # A text that matches an earlier revision comes from an outdated checkout.
        if not content or Revision.objects.filter(memory=memory, content__body=text).exists():
            return False
        if not _reword(journal, memory, content):
            return False
        memory.moved_from.update(digest=_digest(text))
    return True


def make_private(actor: Actor, path: str) -> None:
    """Make private the notes that this user moved out of what turns out to be a personal file.

    A note stays shared if a shared file has it too, or if somebody explicitly shared it.
    """
    own_files = actor.project.files.filter(user=actor.user, private=True)
    entries = MovedEntry.objects.filter(memory__project=actor.project)
    elsewhere = entries.exclude(path=path).exclude(path__in=own_files.values("path"))
    pointers = FilePointer.objects.filter(file__project=actor.project, file__private=False)
    history = Revision.objects.filter(memory__in=entries.filter(path=path).values("memory"))
    published = (
        Memory.objects.filter(author=actor.user, source=SOURCE, private=False)
        .filter(pk__in=history.values("memory"))
        .exclude(pk__in=history.filter(state__private=True).values("memory"))
        .exclude(pk__in=elsewhere.values("memory"))
        .exclude(public_id__in=pointers.exclude(file__path=path).values("memory_id"))
    )
    if not published.exists():
        return
    # Recorded with no actor, so that it works on Free and a plain `undo` cannot share the notes
    # again.
    with record_job(actor.project, Action.REPAIR) as journal:
        for memory in published.order_by("id"):
            memory.private = True
            if memory.is_live and (duplicate := live_duplicate(memory)):
                journal.replace(memory, duplicate)
            else:
                journal.save([memory], Event.EDITED)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _exact_content(entry: Entry) -> Content | None:
    # The original must be part of the note's text, so that it cannot bypass redaction or size
    # limits.
    if not entry.text.startswith(entry.original.replace("\r\n", "\n").replace("\r", "\n").strip()):
        raise Invalid(f"The original of line {entry.line} is not how its text begins.")
    redactor = Redactor()
    words = Words(title=entry.title, when=entry.when, text=entry.text)
    content = clean_content(MemoryType.NOTE, words, redactor)
    return None if redactor.kinds or content.body != entry.text else content


def _find_or_store(
    journal: Journal,
    contents: list[Content],
    cues: Mapping[str, list[str]],
    reword: bool,
    private: bool,
    tags: list[str],
) -> dict[str, Memory]:
    """A memory for each text. A shared text belongs to whoever moved it first, in any worktree."""
    actor, agent = journal.actor, journal.agent
    wanted = {content.body: content for content in reversed(contents)}
    moved_before = MovedEntry.objects.filter(digest__in=[_digest(text) for text in wanted])
    reusable = Q(private=True, agent=agent, author=actor.user) if private else SHARED
    earlier = live(actor).filter(reusable, pk__in=moved_before.values("memory")).order_by("-id")
    found = {memory.body: memory for memory in earlier if memory.body in wanted}
    if reword:
        for memory in found.values():
            if agent and memory.agent_id == agent.pk:
                merged = merge_cues(memory.cues, cues[memory.body])
                has_new_cues, memory.cues = merged != memory.cues, merged
                if not _reword(journal, memory, wanted[memory.body]) and has_new_cues:
                    journal.save([memory], Event.EDITED)
    if actor.project.is_personal:
        journal.save([each for each in found.values() if _widen(each, tags)], Event.EDITED)
    new = []
    for text in dict.fromkeys(content.body for content in contents):
        if text not in found:
            memory = Memory(project=actor.project, agent=agent, type=MemoryType.NOTE, source=SOURCE)
            memory.private, memory.cues, memory.tags = private, cues[text], tags
            memory.set_content(wanted[text])
            new.append(memory)
    return found | {memory.body: memory for memory, _ in store(journal, new)}


def _widen(memory: Memory, tags: list[str]) -> bool:
    """Serve a personal note wherever `tags` say, too. Returns whether that changed it."""
    if ONLY_IN not in memory.tags or (tags and {*tags} <= {*memory.tags}):
        return False
    memory.tags = sorted({*memory.tags, *tags})
    if not tags or len(memory.tags) > MAX_TAGS:
        memory.tags = without_only_in(memory.tags)
    return True


def _reword(journal: Journal, memory: Memory, content: Content) -> bool:
    if memory.content == content:
        return False
    before = memory.content
    memory.set_content(content)
    if live_duplicate(memory):
        memory.set_content(before)
        return False
    journal.save([memory], Event.EDITED)
    return True
