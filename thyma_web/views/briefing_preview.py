"""Try a task: the briefing that an agent would get, and why."""

from django import forms
from django.http import HttpRequest, HttpResponse

from memories.context import ContextRequest, Verdict, weak_matches
from memories.models import Memory
from memories.recall import Found
from memories.unserved import unserved_matches
from projects.access import Actor
from thyma.shared.text.prompt_block import DEFAULT_BUDGET, DEFAULT_LIMIT
from thyma_web.views.base import project_page, refusals_shown_on, render_page, status_of
from thyma_web.views.forms import TextField, posted
from thyma_web.workflows.briefing import preview_briefing

_NEW_AGENT = "a-new-agent"
_MAX_WEAK_SHOWN = 8
_LEFT_OUT = {
    Verdict.WEAK: "Too loosely related to the task",
    Verdict.IRRELEVANT: "Feedback called it irrelevant for a task like this",
    Verdict.REPEAT: "Another memory says the same",
    Verdict.OVER_LIMIT: "Relevant, but better matches filled the limit",
    Verdict.OVER_BUDGET: "Wanted, but it did not fit the budget",
}


class PreviewForm(forms.Form):
    task = TextField()
    agent = forms.ChoiceField()
    limit = forms.IntegerField(
        label="Limit, besides pins", min_value=1, max_value=50, initial=DEFAULT_LIMIT
    )
    budget = forms.IntegerField(
        label="Budget in characters", min_value=1, max_value=1_000_000, initial=DEFAULT_BUDGET
    )


def _reason(found: Found, verdict: Verdict) -> str:
    hit = found.hit
    if verdict is not Verdict.SERVED:
        return _LEFT_OUT[verdict]
    if not (hit and hit.relevant):
        return "Pinned, so it is in every briefing"
    if not hit.matched:
        return "Close in meaning"
    noun = "words" if len(hit.matched) > 1 else "word"
    return f"Shares the {noun} {', '.join(hit.matched)}"


def _why_unserved(memory: Memory) -> str:
    if memory.successor_id:
        return "Replaced by another memory"
    if not memory.is_live:
        return "Expired, and in the trash" if memory.is_expired else "In the trash"
    if memory.private:
        return f"Private to {memory.agent}"
    return f"An episode of {memory.agent}, so only its own briefings have it"


@project_page
def try_task(request: HttpRequest, actor: Actor) -> HttpResponse:
    """Uses POST, so that a pasted task stays out of URLs and proxy logs."""
    form = PreviewForm(posted(request), initial={"agent": request.GET.get("agent")})
    names = actor.project.agents.order_by("key").values_list("name", flat=True)
    choices = {name: name for name in names} | {_NEW_AGENT: "An agent that is new here"}
    form.fields["agent"] = forms.ChoiceField(choices=choices)
    briefing, served, left_out = None, [], []
    if form.is_valid() and form.cleaned_data["task"].strip():
        with refusals_shown_on(form):
            typed = form.cleaned_data
            asked = ContextRequest(
                agent_name=typed["agent"],
                task=typed["task"],
                limit=typed["limit"],
                budget=typed["budget"],
            )
            briefing = preview_briefing(actor, asked)
            verdicts = briefing.context.verdicts
            served = [(f, _reason(f, v)) for f, v in verdicts if v is Verdict.SERVED]
            wanted = [(f, v) for f, v in verdicts if v not in (Verdict.SERVED, Verdict.WEAK)]
            weak = [(f, Verdict.WEAK) for f in weak_matches(actor, briefing.context)]
            unserved = unserved_matches(actor, briefing.context.agent, asked.task)
            left_out = [(f, _reason(f, v)) for f, v in wanted]
            left_out += [(f, _why_unserved(f.memory)) for f in unserved]
            left_out += [(f, _reason(f, v)) for f, v in weak[:_MAX_WEAK_SHOWN]]
    return render_page(
        request,
        actor,
        "memories/briefing_preview.html",
        status=status_of(form),
        form=form,
        briefing=briefing,
        served=served,
        left_out=left_out,
    )
