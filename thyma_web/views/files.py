"""Memory files: an agent's Files tab, and the panel on the project's home page."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from django.db.models import F
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.http import require_POST, require_safe

from agents.access import access_agent
from agents.files import STALE_AFTER, Sizes, files_of, recent_files, unloaded_entries
from agents.models import Agent, MemoryFile
from memories import pointers
from memories.writes.file_reports import forget_file
from projects.access import Actor
from thyma.shared.text.display import counted
from thyma.shared.text.limits import FILE_NEARLY_FULL
from thyma_web.views.alert import Alert
from thyma_web.views.base import page_of, project_page, project_url, render_page, success_response

_FILES_PER_PAGE = 10
_FILES_ON_HOME_PAGE = 8
_POINTERS_SHOWN = 50
_ALERTS_SHOWN = 3


@dataclass(frozen=True)
class FileHealth:
    file: MemoryFile
    dangling: list[pointers.Dangling]

    @cached_property
    def sizes(self) -> Sizes:
        return Sizes.model_validate(self.file.sizes)

    @property
    def agents(self) -> list[Agent]:
        return sorted(self.file.agents.all(), key=lambda agent: agent.key)

    @property
    def name(self) -> str:
        """Its path inside its worktree. A tool's own folder has no worktree."""
        file = self.file
        return file.path.removeprefix(f"{file.worktree}/") if file.worktree else file.name

    @property
    def short_name(self) -> str:
        return "/".join(self.name.split("/")[-2:])

    @property
    def worktree_name(self) -> str:
        return self.file.worktree.rpartition("/")[2]

    @property
    def folder(self) -> str:
        return self.file.worktree or self.file.path.rpartition("/")[0]

    @property
    def shell_path(self) -> str:
        return shlex.quote(self.file.path)

    @property
    def is_over(self) -> bool:
        return (self.file.fullness or 0) > 1

    @property
    def is_nearly_full(self) -> bool:
        return FILE_NEARLY_FULL < (self.file.fullness or 0) <= 1

    @property
    def is_stale(self) -> bool:
        return timezone.now() - self.file.reported_at > STALE_AFTER

    @property
    def problems(self) -> list[str]:
        problems = []
        if lost := self.file.unloaded_count:
            problems.append(f"{counted(lost, 'entry is', 'entries are')} never loaded")
        if self.dangling:
            problems.append(counted(len(self.dangling), "pointer dangles", "pointers dangle"))
        return problems


def _health_of(actor: Actor, files: Sequence[MemoryFile]) -> list[FileHealth]:
    dangling = pointers.dangling_by_file(actor, files) if files else {}
    return [FileHealth(file, dangling.get(file.pk, [])) for file in files]


def worst_first(actor: Actor) -> list[FileHealth]:
    files = recent_files(actor).order_by(F("fullness").desc(nulls_last=True), "path", "id")
    found = _health_of(actor, list(files.exclude(agents=None).prefetch_related("agents")))
    return sorted(found, key=lambda health: not health.problems)


def home_page_context(found: Sequence[FileHealth]) -> dict[str, object]:
    """What `projects/files.html` shows."""
    return {"shown": found[:_FILES_ON_HOME_PAGE], "more": max(len(found) - _FILES_ON_HOME_PAGE, 0)}


def alerts(actor: Actor, found: Sequence[FileHealth]) -> Iterator[Alert]:
    for health in [each for each in found if each.problems][:_ALERTS_SHOWN]:
        text = f"In {health.short_name} on {health.file.machine}, {' and '.join(health.problems)}."
        yield Alert(text, project_url(actor, "agent_files", health.agents[0].name), "See files")


@require_safe
@project_page
def agent_files(request: HttpRequest, actor: Actor, agent: str) -> HttpResponse:
    owner = access_agent(actor, agent)
    page = page_of(request, files_of(actor, owner).prefetch_related("agents"), _FILES_PER_PAGE)
    files = [
        (
            health,
            unloaded_entries(actor, health.file),
            pointers.pointers_of(actor, health.file, _POINTERS_SHOWN),
        )
        for health in _health_of(actor, list(page))
    ]
    return render_page(request, actor, "agents/files.html", agent=owner, page=page, files=files)


@require_POST
@project_page
def forget(request: HttpRequest, actor: Actor, file_id: int) -> HttpResponse:
    file = forget_file(actor, file_id)
    return success_response(
        request, f"Forgot {file.name} on {file.machine}. Its next report brings it back."
    )
