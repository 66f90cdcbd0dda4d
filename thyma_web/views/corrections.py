"""Users' corrections."""

from django import forms
from django.http import HttpRequest, HttpResponse

from memories.experience import guard
from memories.experience.corrections import correct, corrections_of
from projects.access import Actor
from thyma.shared.guard.corrections import TERM_LENGTH, Correction, CorrectionType
from thyma.shared.guard.modes import LearnedSource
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
from thyma_web.views.guard import is_off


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
        is_off=is_off(actor, LearnedSource.CORRECTIONS),
    )
