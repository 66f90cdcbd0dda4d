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
from inbox.models import Request, RequestKind, RequestState
from inbox.schemas import FileSize, TidiedFile
from inbox.sending import ask
from memories.access import live
from memories.writes import file_reports
from projects.access import Actor
from thyma.shared.text.display import counted, listed
from thyma.shared.text.limits import FILE_NEARLY_FULL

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
    """Store the report. One from a tidy also closes the reporting agent's request."""
    file = file_reports.report_file(actor, report)
    if file is None or report.event != "tidy" or report.before is None:
        return file
    agent = find_agent(actor, report.agent) if report.agent else acting_agent(actor)
    if agent is None:
        return file
    made = live(actor).filter(public_id__in=report.memory_ids).order_by("id")
    memory_ids = list(made.values_list("public_id", flat=True))
    tidied = TidiedFile(
        name=file.name,
        machine=file.machine,
        before=_size(report.before),
        after=_size(report),
        moved=len(memory_ids),
    )
    nearly_full = _nearly_full_in_worktree(actor, agent, file)
    # What left a personal file is neither listed nor counted, since others read the outcome.
    has_moved = bool(report.memory_ids if report.private else memory_ids)
    with changing_inbox(actor.project.pk):
        if request := requests.pending_request(agent, RequestKind.TIDY):
            # A tidy that moved nothing leaves the request open if a different file still needs one.
            if has_moved or not nearly_full or file in nearly_full:
                _add_file_to_request(request, file, tidied, memory_ids, nearly_full)
                requests.close(request, RequestState.DONE, request.outcome)
        elif request := _recently_closed_request(agent, file):
            _add_file_to_request(request, file, tidied, memory_ids, nearly_full)
            request.save()
            requests.notify_participants(request)
    return file


def _size(sizes: Sizes) -> FileSize:
    fullness = sizes.fullest.fullness if sizes.fullest else None
    return FileSize(bytes=sizes.bytes, lines=sizes.lines, fullness=fullness)


def _nearly_full_in_worktree(actor: Actor, agent: Agent, file: MemoryFile) -> list[MemoryFile]:
    """The agent's nearly full files on this file's machine, in its worktree or in none."""
    nearby = _nearly_full(actor).filter(agents=agent, machine=file.machine)
    return list(nearby.filter(worktree__in=[file.worktree, ""]))


def _recently_closed_request(agent: Agent, file: MemoryFile) -> Request | None:
    done = agent.requests.filter(kind=RequestKind.TIDY, state=RequestState.DONE)
    request = done.filter(closed_at__gt=timezone.now() - SAME_RUN).last()
    return request if request and all(each["key"] != file.key for each in request.files) else None


def _add_file_to_request(
    request: Request,
    file: MemoryFile,
    tidied: TidiedFile,
    memory_ids: list[str],
    nearly_full: list[MemoryFile],
) -> None:
    request.files.append(tidied.model_dump() | {"key": file.key})
    request.memory_ids = list(dict.fromkeys([*request.memory_ids, *memory_ids]))
    moved = len(request.memory_ids)
    if moved:
        done = f"moved entries into {counted(moved, 'memory', 'memories')}"
    elif file.private and tidied.after != tidied.before:
        done = "tidied a personal file"
    else:
        done = "ran a tidy, which found nothing to move"
    request.outcome = f"{request.agent} {done}."
    if any((each["after"]["fullness"] or 0) > 1 for each in request.files):
        request.outcome += " A file is still over its limit."
    reported = {each["key"] for each in request.files}
    if missed := [each.name for each in nearly_full if each.key not in reported]:
        request.outcome += f" Nearly full, and not tidied: {listed(missed)}."
