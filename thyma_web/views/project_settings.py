"""Settings: renaming and deleting the project."""

from django import forms
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from projects.access import Actor
from projects.writes import rename_project
from thyma_web.views.base import (
    project_page,
    project_url,
    refusals_shown_on,
    render_page,
    status_of,
    success_response,
)
from thyma_web.views.forms import NameForm, posted
from thyma_web.workflows.project_deletion import delete_project, preview_deletion


class ConfirmationForm(forms.Form):
    name = forms.CharField(
        label="To confirm, type the project's name",
        widget=forms.TextInput({"autocomplete": "off", "spellcheck": "false"}),
    )


@project_page
def rename(request: HttpRequest, actor: Actor) -> HttpResponse:
    actor.require_owner("rename or delete the project")
    form = NameForm(posted(request), initial={"name": actor.project.name})
    if form.is_valid():
        with refusals_shown_on(form, "name"):
            renamed = rename_project(actor, form.cleaned_data["name"])
            # A whole page, since the name is also in the menu and the title.
            here = project_url(actor, "project_settings")
            return success_response(request, f"The project is now named {renamed}.", to=here)
    return render_page(request, actor, "projects/project.html", status=status_of(form), form=form)


@project_page
def delete(request: HttpRequest, actor: Actor) -> HttpResponse:
    deletion = preview_deletion(actor)
    form = ConfirmationForm(posted(request))
    if form.is_valid():
        with refusals_shown_on(form, "name"):
            delete_project(actor, confirmed_name=form.cleaned_data["name"])
            return success_response(request, f"Deleted {actor.project}.", to=reverse("start"))
    return render_page(
        request, actor, "projects/delete.html", status=status_of(form), form=form, deletion=deletion
    )
