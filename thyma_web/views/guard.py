"""The guard's modes and warning counts."""

from itertools import groupby

from django.db.models import Sum
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_POST, require_safe

from memories.experience import guard
from projects.access import Actor
from projects.errors import Invalid
from thyma.shared.guard.modes import WHOLE_GUARD, LearnedSource, Mode, describe_modes, mode_of
from thyma.shared.guard.rules import settable_rules
from thyma_web.views.base import page_of, project_page, render_page, success_response


def is_off(actor: Actor, source: LearnedSource) -> bool:
    return mode_of(source, Mode.WARN, guard.settings_of(actor.project).modes) is Mode.OFF


@require_safe
@project_page
def guard_page(request: HttpRequest, actor: Actor) -> HttpResponse:
    modes = guard.settings_of(actor.project).modes
    rows = [(rule, mode_of(rule.id, rule.mode, modes)) for rule in settable_rules()]
    firings = guard.warning_counts_of(actor)
    return render_page(
        request,
        actor,
        "experience/guard.html",
        modes=list(Mode),
        whole=modes.get(WHOLE_GUARD, Mode.ASK),
        summary=describe_modes(modes),
        groups=[(name, list(each)) for name, each in groupby(rows, lambda row: row[0].group)],
        page=page_of(request, firings),
        totals=firings.aggregate(warnings=Sum("warned"), denials=Sum("denied")),
    )


@require_POST
@project_page
def set_mode(request: HttpRequest, actor: Actor, rule: str) -> HttpResponse:
    if (typed := request.POST.get("mode", "")) not in list(Mode):
        raise Invalid("Choose deny, ask, warn or off.")
    # If the rule would inherit this mode anyway, clear its override, so that it follows its group.
    others = {k: v for k, v in guard.settings_of(actor.project).modes.items() if k != rule}
    default = next((each.mode for each in settable_rules() if each.id == rule), Mode.ASK)
    guard.set_mode(actor, rule, None if mode_of(rule, default, others) == typed else Mode(typed))
    return success_response(
        request, f"{'The guard' if rule == WHOLE_GUARD else rule} is set to {typed}."
    )
