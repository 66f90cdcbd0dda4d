"""The latest report on each memory file, per machine and worktree."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Annotated, Literal

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone
from pydantic import BaseModel, Field

from agents.access import acting_agent
from agents.models import Agent, FilePointer, MemoryFile
from agents.writes import ensure_agent
from projects.access import Actor
from projects.audit import record_event
from projects.errors import NotFound
from projects.models import Project
from projects.validation import Redactor
from thyma.shared.json_type import Json
from thyma.shared.text.limits import UNLOADED_REPORTED

# A file that nobody has reported for this long is probably gone, so it raises no alarm.
STALE_AFTER = timedelta(days=30)

Count = Annotated[int, Field(ge=0, lt=2**31)]
Name = Annotated[str, Field(min_length=1, max_length=200)]
PathText = Annotated[str, Field(max_length=4096)]
MemoryId = Annotated[str, Field(pattern=r"^thyma-mem-[0-9a-z]{1,22}$")]


class Usage(BaseModel):
    tool: Name
    unit: Name
    used: Count = Field(description="Including `shared`")
    maximum: Annotated[Count, Field(gt=0)]
    shared: Count = Field(
        default=0, description="Taken by other files that load out of the same limit"
    )

    @property
    def fullness(self) -> float:
        return self.used / self.maximum


class Sizes(BaseModel):
    bytes: Count
    lines: Count
    limits: list[Usage] = Field(default=[], max_length=20)

    @property
    def fullest(self) -> Usage | None:
        return max(self.limits, key=lambda usage: usage.fullness, default=None)

    @property
    def loaded_bytes(self) -> int:
        """An estimate of how much a tool loads, which is nothing past its limit."""
        return round(self.bytes / max(1, self.fullest.fullness if self.fullest else 1))


class Unloaded(BaseModel):
    path: PathText
    line: Count
    excerpt: str = Field(max_length=200)
    tool: Name


class FileReport(Sizes):
    """The current state of one memory file. `unloaded` and the sizes are stored in this form."""

    agent: str | None = Field(default=None, description="If null, only a known file is updated")
    machine: Name
    worktree: PathText = ""
    path: Annotated[PathText, Field(min_length=1)]
    tracked: bool = Field(default=False, description="Whether git tracks it")
    private: bool = Field(default=False, description="Whether it is a person's own file")
    unloaded_count: Count = 0
    unloaded: list[Unloaded] = Field(default=[], max_length=UNLOADED_REPORTED)
    pointers: dict[MemoryId, Count] = Field(
        default={}, description="Each memory's ID, and its line"
    )
    event: Literal["check", "tidy", "untidy"] = "check"
    before: Sizes | None = Field(default=None, description="The sizes before a tidy or untidy")
    memory_ids: list[MemoryId] = Field(default=[], description="The memories moved or put back")


def visible_files(actor: Actor) -> QuerySet[MemoryFile]:
    """Private files are visible to their user and to owners; a bound token sees its agent's."""
    files = MemoryFile.objects.filter(project=actor.project)
    if not (actor.is_owner and actor.is_person):
        files = files.filter(Q(private=False) | Q(user=actor.user))
    return files.filter(agents=actor.bound_agent_id) if actor.bound_agent_id else files


def files_of(actor: Actor, agent: Agent | None = None) -> QuerySet[MemoryFile]:
    files = visible_files(actor).order_by("machine", "worktree", "path", "id")
    return files.filter(agents=agent) if agent else files


def unloaded_entries(actor: Actor, file: MemoryFile) -> list[Json]:
    """Those of a personal file may quote personal memories, so only its person reads them."""
    is_own = actor.reaches_personal and file.user_id == actor.user.pk
    return file.unloaded if is_own or not file.private else []


def files_about(project: Project) -> QuerySet[MemoryFile]:
    """The files that may point at or quote its memories. Personal ones are reported anywhere."""
    if project.is_personal:
        return MemoryFile.objects.filter(user=project.person_id, private=True)
    return project.files.all()


def recent_files(actor: Actor) -> QuerySet[MemoryFile]:
    return files_of(actor).filter(reported_at__gt=timezone.now() - STALE_AFTER)


@transaction.atomic
def save_report(actor: Actor, report: FileReport) -> MemoryFile | None:
    """Store a report, on any plan. Agents that share a file share one row, so none goes stale."""
    actor.require_write()
    agent = ensure_agent(actor, report.agent) if report.agent else acting_agent(actor)
    clean = Redactor().clean
    machine, path = clean(report.machine, "machine"), clean(report.path, "path")
    # Computed before redaction, which could make two different paths identical.
    key = MemoryFile.key_of(report.machine, report.path)
    if agent is None and not actor.project.files.filter(user=actor.user, key=key).exists():
        return None
    values = {
        "machine": machine,
        "path": path,
        "worktree": clean(report.worktree, "worktree"),
        "tracked": report.tracked,
        "private": report.private,
        "sizes": _sizes(report),
        "fullness": report.fullest.fullness if report.fullest else None,
        "unloaded_count": max(report.unloaded_count, len(report.unloaded)),
        "unloaded": [_redacted(each) for each in report.unloaded],
        "reported_at": timezone.now(),
    }
    if report.event == "tidy" and report.before and report.memory_ids:
        values |= {"tidied_at": timezone.now(), "sizes_before_tidy": _sizes(report.before)}
    elif report.event == "untidy":
        values |= {"tidied_at": None, "sizes_before_tidy": None}
    file, _ = actor.project.files.update_or_create(user=actor.user, key=key, defaults=values)
    _update_bytes_saved(file, report)
    if agent:
        file.agents.add(agent)
    file.pointers.all().delete()
    FilePointer.objects.bulk_create(
        FilePointer(file=file, memory_id=memory_id, line=line)
        for memory_id, line in report.pointers.items()
    )
    return file


def _update_bytes_saved(file: MemoryFile, report: FileReport) -> None:
    shrunk = report.before.loaded_bytes - report.loaded_bytes if report.before else 0
    # Without a pointer, its tidies were undone, perhaps by git.
    saved = max(0, file.bytes_saved + shrunk) if report.pointers else 0
    if saved != file.bytes_saved:
        file.bytes_saved = saved
        file.save(update_fields=["bytes_saved"])


def _sizes(sizes: Sizes) -> dict[str, object]:
    limits = [_redacted(usage) for usage in sizes.limits]
    return sizes.model_dump(include=set(Sizes.model_fields)) | {"limits": limits}


def _redacted(row: BaseModel) -> dict[str, object]:
    clean = Redactor().clean
    return {name: clean(value, name) if isinstance(value, str) else value for name, value in row}


@transaction.atomic
def delete_report(actor: Actor, file_id: int) -> MemoryFile:
    actor.require_write()
    actor.require_person("forget a memory file")
    file = visible_files(actor).filter(pk=file_id).first()
    if file is None:
        raise NotFound("No such memory file. It may have been forgotten already.")
    record_event(actor, actor.project, "file.forget", file.name, machine=file.machine)
    file.delete()
    return file


def erase_excerpts(project: Project, texts: Iterable[str | None]) -> None:
    """Blank the excerpts of unloaded entries that quote one of these purged texts."""
    erased = [" ".join(text.split()) for text in texts if text]
    for file in files_about(project).filter(unloaded_count__gt=0).select_for_update():
        for entry in file.unloaded:
            if any(entry["excerpt"].removesuffix("…") in text for text in erased):
                entry["excerpt"] = ""
        file.save(update_fields=["unloaded"])
