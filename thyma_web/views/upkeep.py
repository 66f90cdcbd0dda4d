"""The project's upkeep settings, and each job's last run."""

from dataclasses import asdict

from django import forms
from django.http import HttpRequest, HttpResponse

from memories.upkeep import policy, pruning
from memories.writes.remove import TRASH_DAYS
from projects.access import Actor
from projects.plans.entitlements import Plan, plan_of
from thyma_web.operations import jobs
from thyma_web.views.base import (
    project_page,
    refusals_shown_on,
    render_page,
    status_of,
    success_response,
)
from thyma_web.views.forms import posted


def _threshold(label: str) -> forms.IntegerField:
    return forms.IntegerField(label=label, min_value=1, max_value=policy.HIGHEST_THRESHOLD)


class UpkeepForm(forms.Form):
    most_facts = _threshold("Facts")
    most_rules = _threshold("Rules")
    most_episodes = _threshold("Episodes")
    retention_days = forms.IntegerField(
        label="Days to keep an episode",
        required=False,
        min_value=1,
        max_value=policy.LONGEST_RETENTION_DAYS,
        widget=forms.NumberInput({"placeholder": "For ever"}),
    )


def _unconfirmed_loss(request: HttpRequest, actor: Actor, days: int | None) -> int:
    """How many episodes a shorter retention would trash, unless the owner has agreed to it."""
    present = policy.thresholds_of(actor.project).retention_days
    is_shorter = days is not None and (present is None or days < present)
    if not is_shorter or request.POST.get("confirmed_days") == str(days):
        return 0
    return pruning.count_due(actor, days)


@project_page
def upkeep_settings(request: HttpRequest, actor: Actor) -> HttpResponse:
    if request.method == "POST":
        actor.require_owner("change the upkeep settings")
    form = UpkeepForm(posted(request), initial=asdict(policy.thresholds_of(actor.project)))
    loss = form.is_valid() and _unconfirmed_loss(
        request, actor, form.cleaned_data["retention_days"]
    )
    if form.is_valid() and not loss:
        with refusals_shown_on(form):
            policy.set_thresholds(actor, policy.Thresholds(**form.cleaned_data))
            return success_response(request, "Saved.")
    for each in form.fields.values():
        each.disabled = not actor.is_owner
    return render_page(
        request,
        actor,
        "upkeep/settings.html",
        status=status_of(form),
        form=form,
        loss=loss,
        trash_days=TRASH_DAYS,
        is_paused=plan_of(actor.project) is not Plan.PRO,
        jobs=jobs.all_jobs(),
        warnings=jobs.warnings(),
    )
