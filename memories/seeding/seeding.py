"""One run of `thyma seed`. It follows the files, and never overrules what was done in Thyma."""

from collections import Counter
from collections.abc import Iterable, Sequence

from django.db import transaction
from django.db.models import OuterRef, Subquery
from django.utils.crypto import salted_hmac

from agents.writes import ensure_agent
from memories.access import is_shared
from memories.journal import Event, Journal, State, record
from memories.models import Action, Memory, MemoryType, Revision, SeededRepository
from memories.models.memory import TrashReason
from memories.models.seeded import Seed
from memories.pointers import pointed_at, resolve_ids
from memories.seeding.matching import Seeded, match, rewordings
from memories.seeding.schemas import Listed, SeedEntry, SeedReport, SeedRequest, clean_seed
from memories.writes.checkouts import clean_checkout
from memories.writes.copies import update_copies
from memories.writes.drafts import (
    Words,
    clean_content,
    clean_paths,
    clean_tags,
    merge_cues,
    merge_paths,
)
from memories.writes.write import store
from projects.access import Actor
from projects.validation import Redactor
from thyma.shared.checkout import chosen_paths

SOURCE = "seed"
# Above this many entries, the background job computes their embeddings.
_MAX_EMBEDDED_AT_ONCE = 100


def seed_repository(actor: Actor, request: SeedRequest) -> SeedReport:
    change = record(actor, Action.SEED)
    redactor, given = Redactor(), request.repository
    name, first = redactor.clean(given.name, "name"), given.first_commit
    label = str(SeededRepository(name=name, first_commit=first))
    prepared = [_prepare(actor, entry, label, redactor) for entry in request.entries]
    entries = list({each.seed.hash: each for each in prepared}.values())
    with transaction.atomic():
        with change as journal:
            repository, _ = actor.project.seeded.get_or_create(name=name, first_commit=first)
            report = _Run(journal, request, repository).follow(entries)
            repository.commit, repository.committed_at = given.commit, given.committed_at
            repository.save()
            update_copies(journal)
        transaction.set_rollback(request.dry_run)
    report.change, report.redacted = None if request.dry_run else journal.change_id, redactor.kinds
    return report


def _prepare(actor: Actor, entry: SeedEntry, repository: str, redactor: Redactor) -> Seeded:
    memory = Memory(project=actor.project, author=actor.user, type=MemoryType.NOTE, source=SOURCE)
    memory.paths = merge_paths(
        *(clean_paths(each, redactor) for each in (entry.scope, entry.paths))
    )
    words = Words(title=entry.title, text=entry.text)
    memory.set_content(clean_content(MemoryType.NOTE, words, redactor))
    memory.tags = clean_tags(entry.tags, redactor)
    memory.checkout = clean_checkout(entry.checkout, redactor)
    found = entry.model_dump(include={"files", "key", "scope"})
    seed = Seed(repository=repository, hash=memory.content_hash, **found)
    return Seeded(memory, clean_seed(seed, redactor))


class _Run:
    def __init__(
        self, journal: Journal, request: SeedRequest, repository: SeededRepository
    ) -> None:
        self._journal, self._request, self._repository = journal, request, repository
        # Includes those that the caller may not see, so that a private one is not seeded again.
        memories = journal.project.memories.filter(seed__repository=str(repository))
        self._stored = [Seeded(each, Seed(**each.seed or {})) for each in memories.order_by("id")]
        latest = Revision.objects.filter(memory=OuterRef("pk")).order_by("-id").values("event")[:1]
        trashed = memories.exclude(deleted_at=None).alias(event=Subquery(latest))
        self._undone = set(trashed.filter(event=Event.UNDONE).values_list("pk", flat=True))
        name = self._stored[-1].memory.agent.name if self._stored else self._new_agent_name()
        journal.agent = self._agent = ensure_agent(journal.actor, name)
        self._report = SeedReport(agent=name)

    def _new_agent_name(self) -> str:
        repository = self._repository
        namesakes = self._journal.project.seeded.filter(name=repository.name, pk__lt=repository.pk)
        return f"{repository if namesakes.exists() else repository.name}-repo"

    def follow(self, entries: Sequence[Seeded]) -> SeedReport:
        current = list(filter(self._is_current, self._stored))
        matches = match(entries, current)
        returned = self._update(matches)
        new = self._without_erased([each for each in entries if each not in matches])
        taken = set(matches.values())
        absent = [each for each in current if each not in taken and self._was_expected(each)]
        waiting = [each for each in absent if not self._may_change(each)]
        self._report.waiting = _listed(each.memory for each in waiting)
        # Serving both wordings would be a contradiction, so the new one waits for the merge too.
        held_back = set(rewordings(waiting, new).values())
        new = [each for each in new if each not in held_back]
        gone = list(filter(self._may_change, absent))
        self._exchange(self._without_edited(gone), new, returned)
        self._record_digests([each for each in entries if each not in held_back], gone)
        return self._report

    def _is_current(self, stored: Seeded) -> bool:
        was_reworded = stored.seed.removed and stored.memory.successor_id
        return not was_reworded and stored.seed.files[0].startswith(tuple(self._request.within))

    def _was_expected(self, stored: Seeded) -> bool:
        """Whether its absence from this run's entries means that it was taken out of its file."""
        is_read = set(stored.seed.files).isdisjoint(self._request.unread)
        is_here = stored.branch in ("", self._request.branch)
        return is_read and is_here and stored.memory.is_live and not stored.seed.removed

    def _may_change(self, stored: Seeded) -> bool:
        """An unmerged branch has no say over what the default branch has."""
        if stored.branch:
            return stored.branch == self._request.branch
        return set(stored.seed.files).isdisjoint([*self._request.changed, *self._request.unread])

    def _update(self, matches: dict[Seeded, Seeded]) -> list[Seeded]:
        """Bring the memories of known entries up to date. Returns those that leave the trash."""
        moved, returned = [], []
        for entry, stored in matches.items():
            memory, before = stored.memory, State.of(stored.memory)
            if not (memory.is_live or self._may_return(stored)):
                self._report.left_out.append(Listed.of(entry.memory, has_id=False))
                continue
            was_merged = stored.branch and not entry.branch
            if not memory.is_live or was_merged or self._may_change(stored):
                _take_over(entry, stored, with_checkout=bool(was_merged) or not memory.is_live)
            if not memory.is_live:
                returned.append(stored)
            elif was_merged or State.of(memory) != before:
                moved.append(memory)
            else:
                self._report.unchanged += 1
        self._journal.embeds_later = len(moved) > _MAX_EMBEDDED_AT_ONCE
        self._journal.save(moved, Event.EDITED)
        self._report.moved = _listed(moved)
        return returned

    def _may_return(self, stored: Seeded) -> bool:
        """Whether it is in the trash without anybody having deleted it on purpose."""
        memory = stored.memory
        if memory.successor_id or memory.private:
            return False
        is_deleted = memory.trash_reason == TrashReason.DELETED and memory.pk not in self._undone
        return stored.seed.removed or self._request.restore or not is_deleted

    def _digest(self, each: Seeded) -> str:
        salt = f"seeded in {self._journal.project.pk}"
        return salted_hmac(salt, each.seed.key, algorithm="sha256").hexdigest()[:16]

    def _without_erased(self, entries: list[Seeded]) -> list[Seeded]:
        """An entry that was seeded, and has no memory, was purged or has expired from the trash."""
        erased = Counter(self._repository.digests) - Counter(map(self._digest, self._stored))
        kept = []
        for entry in entries:
            if erased[digest := self._digest(entry)] and not self._request.restore:
                erased[digest] -= 1
                self._report.left_out.append(Listed.of(entry.memory, has_id=False))
            else:
                kept.append(entry)
        return kept

    def _without_edited(self, gone: list[Seeded]) -> list[Seeded]:
        protected = pointed_at(self._journal.project) if gone else set()
        kept = {each: None for each in gone if each.is_edited or each.memory.pk in protected}
        for each in gone:
            each.seed.removed = True
            each.store_seed()
        self._journal.save([each.memory for each in kept], Event.EDITED)
        self._report.kept = _listed(each.memory for each in kept)
        return [each for each in gone if each not in kept]

    def _exchange(self, gone: list[Seeded], new: list[Seeded], returned: list[Seeded]) -> None:
        journal, report = self._journal, self._report
        reworded = rewordings(gone, [*new, *returned])
        for old, successor in reworded.items():
            _inherit(successor.memory, old, with_scope=False)
        for each in returned:
            each.memory.deleted_at = None
        for each in new:
            each.store_seed().agent = self._agent
        journal.embeds_later = len(new) + len(returned) > _MAX_EMBEDDED_AT_ONCE
        journal.save([each.memory for each in returned], Event.RESTORED)
        stored = store(journal, [each.memory for each in new])
        # A note that was written by hand may have had the very same title and text.
        repeats = []
        for each, (memory, _) in zip(new, stored, strict=True):
            if memory is not each.memory:
                each.memory = memory
                repeats.append(each.store_seed())
        journal.save(repeats, Event.EDITED)
        successors, unsaved = set(reworded.values()), set(new if self._request.dry_run else ())
        for each in (*new, *returned):
            listed = Listed.of(each.memory, has_id=each not in unsaved)
            (report.replaced if each in successors else report.added).append(listed)
        for old, successor in reworded.items():
            journal.replace(old.memory, successor.memory)
        removed = self._without_tidied([each for each in gone if each not in reworded])
        journal.trash(removed)
        report.removed = list(map(Listed.of, removed))

    def _without_tidied(self, gone: list[Seeded]) -> list[Memory]:
        """What `tidy` moved lives on as its note, which takes over the paths and cues."""
        targets = resolve_ids(self._journal.actor, self._request.pointers) if gone else {}
        notes = {each.pk: each for each in targets.values() if each.is_live and is_shared(each)}
        texts = {note: " ".join(note.body.split()) for note in notes.values() if not note.seed}
        removed = []
        for each in gone:
            ending = " ".join(each.memory.body.rpartition("\n")[2].split())
            ending = ending if len(ending) > 20 else " ".join(each.memory.body.split())
            if note := next((note for note, text in texts.items() if ending in text), None):
                _inherit(note, each, with_scope=True)
                self._journal.save([note], Event.EDITED)
                self._journal.replace(each.memory, note)
                self._report.tidied.append(Listed.of(note))
            else:
                removed.append(each.memory)
        return removed

    def _record_digests(self, entries: Sequence[Seeded], gone: Sequence[Seeded]) -> None:
        earlier = Counter(self._repository.digests) - Counter(map(self._digest, gone))
        digests = earlier | Counter(map(self._digest, entries))
        self._repository.digests = sorted(digests.elements())


def _listed(memories: Iterable[Memory]) -> list[Listed]:
    return [Listed.of(memory) for memory in memories if not memory.private]


def _take_over(entry: Seeded, stored: Seeded, *, with_checkout: bool) -> None:
    """Give the memory the entry's title, files and globs. What was edited in Thyma stays."""
    memory = stored.memory
    if not stored.is_edited:
        memory.set_content(entry.memory.content)
    if with_checkout:
        memory.checkout = entry.memory.checkout
    dropped = set(stored.seed.scope) - set(entry.seed.scope)
    added = [path for path in entry.seed.scope if path not in stored.seed.scope]
    memory.paths = merge_paths(added, [path for path in memory.paths if path not in dropped])
    stored.seed = entry.seed
    stored.store_seed()


def _inherit(successor: Memory, old: Seeded, *, with_scope: bool) -> None:
    """Pass on what people and agents added to a memory."""
    chosen = chosen_paths(old.memory.paths, old.memory.body)
    paths = [path for path in chosen if with_scope or path not in old.seed.scope]
    successor.paths = merge_paths(successor.paths, paths)
    successor.cues = merge_cues(successor.cues, old.memory.cues)
    successor.tags = old.memory.tags or successor.tags
    successor.pinned |= old.memory.pinned
