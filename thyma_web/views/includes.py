"""The projects that this one includes, and those that include it."""

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_POST

from projects.access import Actor, memberships_of
from projects.includes import exclude_project, include_project, includes_of
from projects.models import Role
from thyma_web.views.base import project_page, render_page, success_response


@project_page
def include_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    if request.method == "POST":
        include_project(actor, request.POST.get("other", ""))
        return success_response(request, "Included.")
    owned = memberships_of(actor).filter(role=Role.OWNER).order_by("project__name")
    others = owned.exclude(project__in=[actor.project.pk, *actor.project.included_ids])
    found = includes_of(actor)
    return render_page(
        request,
        actor,
        "projects/includes.html",
        lists=[("Includes", found.includes), ("Included by", found.included_by)],
        choices=[each.project for each in others],
    )


@require_POST
@project_page
def exclude(request: HttpRequest, actor: Actor, other: str) -> HttpResponse:
    exclude_project(actor, other)
    return success_response(request, "The include has ended.")
