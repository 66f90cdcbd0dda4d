"""Experience: procedures, failures, corrections, and the guard."""

from collections.abc import Iterator
from itertools import groupby

from django import forms
from django.db.models import Prefetch, Sum
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.http import require_POST, require_safe

from memories.experience import failures, guard, procedures
from memories.experience.corrections import correct, corrections_of
from memories.models import ProcedureRun
from projects.access import Actor
from projects.errors import Invalid
from thyma.shared.guard.corrections import TERM_LENGTH, Correction, CorrectionType
from thyma.shared.guard.modes import WHOLE_GUARD, Mode, describe_modes, mode_of
from thyma.shared.guard.rules import settable_rules
from thyma.shared.text.display import counted
from thyma_web.views.alert import Alert
from thyma_web.views.base import (
    page_of,
    project_page,
    project_url,
    refusals_shown_on,
    render_page,
    status_of,
    success_response,
)
from thyma_web.views.forms import posted

RUNS_IN_A_ROW = 12
MAX_FAILURES = 500


@require_safe
@project_page
def procedure_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    latest = ProcedureRun.objects.order_by("-finished_at", "-id")[:RUNS_IN_A_ROW]
    listed = procedures.procedures_of(actor).prefetch_related(Prefetch("runs", latest, "latest"))
    return render_page(request, actor, "experience/procedures.html", page=page_of(request, listed))


@require_safe
@project_page
def procedure_page(request: HttpRequest, actor: Actor, procedure_id: str) -> HttpResponse:
    procedure = procedures.access_procedure(actor, procedure_id)
    runs = page_of(
        request, procedure.runs.select_related("agent", "user").order_by("-finished_at", "-id")
    )
    return render_page(request, actor, "experience/procedure.html", procedure=procedure, page=runs)


@require_POST
@project_page
def switch(request: HttpRequest, actor: Actor, procedure_id: str, enabled: bool) -> HttpResponse:
    procedures.set_enabled(actor, procedure_id, enabled=enabled)
    return success_response(
        request, "Enabled, with a fresh count of runs." if enabled else "Disabled."
    )


@require_safe
@project_page
def failure_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    every = failures.failures_of(actor).prefetch_related("memory__warning_counts")
    page = page_of(request, failures.most_important(every, MAX_FAILURES))
    return render_page(
        request, actor, "experience/failures.html", page=page, live=every.warning().count()
    )


@require_POST
@project_page
def retire(request: HttpRequest, actor: Actor, failure_id: str) -> HttpResponse:
    failures.retire(actor, failures.access_failure(actor, failure_id).key, timezone.now())
    return success_response(request, "It warns no more, until the command fails again.")


class CorrectionForm(forms.Form):
    right = forms.CharField(
        label="Use",
        required=False,
        max_length=TERM_LENGTH,
        widget=forms.TextInput({"placeholder": "bun"}),
    )
    wrong = forms.CharField(
        label="Instead of",
        required=False,
        max_length=TERM_LENGTH,
        widget=forms.TextInput({"placeholder": "npm"}),
    )
    type = forms.TypedChoiceField(
        choices={each.value: each.replace("-", " ").capitalize() for each in CorrectionType},
        coerce=CorrectionType,
    )


@project_page
def correction_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = CorrectionForm(posted(request))
    if form.is_valid():
        actor.require_write()
        with refusals_shown_on(form):
            saved = correct(actor, guard.TEAM_AGENT, Correction(**form.cleaned_data))
            return success_response(
                request, "Saved.", undo=saved.change, to=project_url(actor, "corrections")
            )
    counts = actor.project.warning_counts.filter(kind="corrections")
    fired = {count.name: count.warned + count.denied for count in counts}
    rows = [
        (rule, each, fired.get(rule.public_id, 0)) for rule, each in reversed(corrections_of(actor))
    ]
    return render_page(
        request,
        actor,
        "experience/corrections.html",
        status=status_of(form),
        form=form,
        page=page_of(request, rows),
    )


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
        whole=modes.get(WHOLE_GUARD, Mode.DENY),
        summary=describe_modes(modes),
        groups=[(name, list(each)) for name, each in groupby(rows, lambda row: row[0].group)],
        page=page_of(request, firings),
        totals=firings.aggregate(warnings=Sum("warned"), denials=Sum("denied")),
    )


@require_POST
@project_page
def set_mode(request: HttpRequest, actor: Actor, rule: str) -> HttpResponse:
    if (typed := request.POST.get("mode", "")) not in list(Mode):
        raise Invalid("Choose deny, warn or off.")
    # If the rule would inherit this mode anyway, clear its override, so that it follows its group.
    others = {k: v for k, v in guard.settings_of(actor.project).modes.items() if k != rule}
    default = next((each.mode for each in settable_rules() if each.id == rule), Mode.DENY)
    guard.set_mode(actor, rule, None if mode_of(rule, default, others) == typed else Mode(typed))
    return success_response(
        request, f"{'The guard' if rule == WHOLE_GUARD else rule} is set to {typed}."
    )


def alerts(actor: Actor) -> Iterator[Alert]:
    if count := procedures.procedures_of(actor).filter(disabled_itself=True).count():
        text = f"{counted(count, 'procedure')} failed too often, and can no longer be replayed."
        yield Alert(text, project_url(actor, "procedures"), "See procedures")
