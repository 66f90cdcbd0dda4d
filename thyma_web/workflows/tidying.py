"""Asking agents to tidy their memory files, and closing those requests when a report arrives."""

from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from agents.access import acting_agent, find_agent
from agents.files import FileReport, Sizes, recent_files
from agents.models import Agent, MemoryFile
from inbox import requests
from inbox.delivery import changing_inbox
from inbox.models import PENDING, Request, RequestKind, RequestState
from inbox.schemas import FileSize, TidiedFile
from inbox.sending import ask
from memories.access import live
from memories.models import Memory
from memories.writes import file_reports
from projects.access import Actor
from thyma.shared.json_type import Json
from thyma.shared.text.display import count_memories, listed
from thyma.shared.text.limits import FILE_NEARLY_FULL
from thyma_web.workflows.attribution import doer

# One run of `thyma tidy` reports each of its files, one after another.
SAME_RUN = timedelta(minutes=1)


def _nearly_full(actor: Actor) -> QuerySet[MemoryFile]:
    return recent_files(actor).filter(fullness__gt=FILE_NEARLY_FULL)


def agents_with_full_files(actor: Actor) -> list[Agent]:
    agents = actor.project.agents.filter(archived_at=None, files__in=_nearly_full(actor))
    return list(agents.distinct().order_by("key"))


@transaction.atomic
def ask_agents_with_full_files(actor: Actor) -> list[Agent]:
    actor.require_write()
    requests.require_plan(actor.project, RequestKind.TIDY)
    agents = agents_with_full_files(actor)
    for agent in agents:
        ask(actor, agent.name, RequestKind.TIDY)
    return agents


@transaction.atomic
def report_file(actor: Actor, report: FileReport) -> MemoryFile | None:
    """Store the report, and bring the reporting agent's tidy request up to date with it."""
    file = file_reports.report_file(actor, report)
    if file is None:
        return None
    agent = find_agent(actor, report.agent) if report.agent else acting_agent(actor)
    if agent is None:
        return file
    if report.event == "tidy" and report.before:
        with changing_inbox(actor.project.pk):
            pending = requests.pending_request(agent, RequestKind.TIDY)
            if request := pending or _closed_by_same_run(agent, file):
                _add_tidy(actor, request, file, report, report.before)
                _settle(actor, request, file)
    elif _half_done(agent).exists():
        # The file that it waits for may have been shortened by hand.
        with changing_inbox(actor.project.pk):
            for request in _half_done(agent):
                _settle(actor, request, file)
    return file


def _half_done(agent: Agent) -> QuerySet[Request]:
    return agent.requests.filter(PENDING, kind=RequestKind.TIDY).exclude(files=[])


def _closed_by_same_run(agent: Agent, file: MemoryFile) -> Request | None:
    recent = agent.requests.filter(kind=RequestKind.TIDY, closed_at__gt=timezone.now() - SAME_RUN)
    request = recent.last()
    # Not one that somebody declined or cancelled after a tidy.
    if request is None or not any(each.get("closed_request") for each in request.files):
        return None
    return request if all(each["key"] != file.key for each in request.files) else None


def _size(sizes: Sizes) -> FileSize:
    fullness = sizes.fullest.fullness if sizes.fullest else None
    return FileSize(bytes=sizes.bytes, lines=sizes.lines, fullness=fullness)


def _add_tidy(
    actor: Actor, request: Request, file: MemoryFile, report: FileReport, before: Sizes
) -> None:
    # What left a personal file is neither listed nor counted, since others read the outcome.
    made = live(actor).filter(public_id__in=report.memory_ids).order_by("id")
    memory_ids = list(made.values_list("public_id", flat=True))
    request.memory_ids = list(dict.fromkeys([*request.memory_ids, *memory_ids]))
    files = {each["key"]: each for each in request.files}
    earlier = files.get(file.key, {})
    tidied = TidiedFile(
        name=file.name,
        machine=file.machine,
        before=earlier.get("before", _size(before)),
        after=_size(report),
        moved=earlier.get("moved", 0) + len(memory_ids),
    )
    files[file.key] = tidied.model_dump() | {
        "key": file.key,
        "by": doer(actor, request.agent),
        "has_moved": earlier.get("has_moved")
        or bool(memory_ids or (report.private and report.memory_ids)),
    }
    request.files = list(files.values())


def _is_nearly_full(size: Json) -> bool:
    return bool((size["fullness"] or 0) > FILE_NEARLY_FULL)


def _still_to_tidy(actor: Actor, request: Request, here: MemoryFile) -> list[MemoryFile]:
    """The agent's nearly full files that no tidy has reached.

    Once a full file has been tidied, those of other machines and worktrees do not count: they may
    be copies of it, or gone.
    """
    full = _nearly_full(actor).filter(agents=request.agent)
    if any(_is_nearly_full(each["before"]) for each in request.files):
        full = full.filter(machine=here.machine, worktree__in=[here.worktree, ""])
    return list(full.exclude(key__in=[each["key"] for each in request.files]))


def _settle(actor: Actor, request: Request, here: MemoryFile) -> None:
    """Write the outcome so far, and close the request unless a full file is still untouched."""
    untouched = _still_to_tidy(actor, request, here)
    stuck = [
        each["name"]
        for each in request.files
        if _is_nearly_full(each["after"]) and not each["has_moved"]
    ]
    has_moved = any(each["has_moved"] for each in request.files)
    sentences = [f"{request.files[-1]['by']} {_what_moved(request, has_moved=has_moved)}."]
    if stuck:
        sentences.append(f"Nothing could move out of {listed(stuck)}, so it needs editing by hand.")
    elif any((each["after"]["fullness"] or 0) > 1 for each in request.files):
        sentences.append("A file is still over its limit.")
    if untouched:
        names = [
            each.name if each.machine == here.machine else f"{each.name} on {each.machine}"
            for each in untouched
        ]
        sentences.append(f"Nearly full, and not tidied: {listed(names)}.")
    elif not (stuck or has_moved):
        sentences.append("No file is nearly full.")
    outcome = " ".join(sentences)

    state = RequestState.DONE if has_moved else RequestState.CANCELLED
    state = RequestState.FAILED if stuck else state
    if request.is_pending and not untouched:
        request.files[-1]["closed_request"] = True
        requests.close(request, state, outcome)
    else:
        request.outcome = outcome
        request.state = request.state if request.is_pending else state
        request.save()
        requests.notify_participants(request)


def _what_moved(request: Request, *, has_moved: bool) -> str:
    if not request.memory_ids:
        return "tidied a personal file" if has_moved else "ran a tidy, which found nothing to move"
    moved = f"moved entries into {count_memories(len(request.memory_ids))}"
    memories = Memory.objects.filter(public_id__in=request.memory_ids)
    if owners := list(memories.exclude(agent=request.agent).values_list("agent__name", flat=True)):
        moved += f", of which {listed(sorted(set(owners)))} had already stored {len(owners):,}"
    return moved
