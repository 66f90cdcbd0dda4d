"""The cards in Review for memories whose code has gone, moved or not been merged."""

import re
from dataclasses import dataclass

from django import forms
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_POST

from memories.access import access_memory, visible
from memories.models import Memory, MemoryType
from memories.upkeep import stale
from memories.writes.drafts import Words
from projects.access import Actor
from projects.errors import Invalid
from thyma_web.views.base import project_page, success_response
from thyma_web.views.shown import require_as_shown
from thyma_web.views.toasts import name_memories


@dataclass(frozen=True)
class StaleCard:
    memory: Memory
    reported: stale.Kept
    # What it replaced on a branch that was not merged. That may be true again.
    replaced: Memory | None

    @classmethod
    def of(cls, actor: Actor, memory: Memory) -> "StaleCard":
        reported = stale.reported_of(memory)
        earlier = visible(actor).filter(successor=memory, type=memory.type)
        return cls(
            memory, reported, earlier.order_by("id").last() if reported.without_branch else None
        )

    @property
    def is_abandoned(self) -> bool:
        report = getattr(self.memory, "stale_report", None)
        return bool(report and report.is_abandoned)

    @property
    def moves(self) -> list[tuple[str, str]]:
        return list(self.reported.moved.items())

    @property
    def when(self) -> str:
        return _with_new_paths((self.replaced or self.memory).when, self.reported.moved)

    @property
    def body(self) -> str:
        return _with_new_paths((self.replaced or self.memory).body, self.reported.moved)


def _with_new_paths(text: str, moved: dict[str, str]) -> str:
    """A text may cite a file by its whole path, or by any end of it."""
    new_by_mention = {
        old.split("/", depth)[-1]: new
        for old, new in moved.items()
        for depth in range(old.rstrip("/").count("/") + 1)
    }
    mentions = "|".join(map(re.escape, new_by_mention))
    pattern = rf"(?<![\w./-])(?:\./)?({mentions})(?![\w/-]|\.\w)"
    return re.sub(pattern, lambda found: new_by_mention[found[1]], text) if moved else text


class _UpdateForm(forms.Form):
    version = forms.IntegerField()
    when = forms.CharField(required=False)
    body = forms.CharField(required=False)


@require_POST
@project_page
def keep(request: HttpRequest, actor: Actor, memory_id: str) -> HttpResponse:
    memory = access_memory(actor, memory_id)
    reported = stale.reported_of(memory)
    require_as_shown(request, memory, reported)
    kept = stale.keep_memories(actor, [reported])
    message = f"Kept {name_memories(actor, [memory_id])} as it is."
    return success_response(request, message, undo=kept.change)


@require_POST
@project_page
def update(request: HttpRequest, actor: Actor, memory_id: str) -> HttpResponse:
    actor.require_write()
    memory = access_memory(actor, memory_id)
    require_as_shown(request, memory, stale.reported_of(memory))
    if not (form := _UpdateForm(request.POST)).is_valid():
        raise Invalid("The form is incomplete. Reload the page and try again.")
    when, body = (form.cleaned_data[name].replace("\r\n", "\n") for name in ("when", "body"))
    if memory.type == MemoryType.PROCEDURAL:
        words = Words(when=when, then=body)
    else:
        words = Words(when=when if memory.when else None, text=body)
    edited = stale.update_memory(actor, memory_id, words, version=form.cleaned_data["version"])
    message = f"Updated {name_memories(actor, [memory_id])}."
    return success_response(request, message, undo=edited.change)
