"""The list of a project's end users, and erasing one."""

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from memories.end_users import end_users_of
from memories.writes.erase import erase_end_user
from projects.access import Actor, for_end_user
from thyma.shared.text.display import count_memories
from thyma_web.views.base import page_of, project_page, project_url, render_page, success_response


@require_safe
@project_page
def end_user_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    query = request.GET.get("q", "").strip()
    page = page_of(request, end_users_of(actor, query))
    return render_page(request, actor, "memories/end_users.html", page=page, query=query)


@project_page
def erase(request: HttpRequest, actor: Actor) -> HttpResponse:
    is_confirmed = request.method == "POST"
    user_id = (request.POST if is_confirmed else request.GET).get("user_id", "")
    actor.require_write()
    erased = erase_end_user(for_end_user(actor, user_id), dry_run=not is_confirmed)
    if is_confirmed:
        message = f"Erased {count_memories(erased.count)} for good."
        if not erased.count:
            message = "That end user has no memories to erase."
        return success_response(request, message, to=project_url(actor, "end_users"))
    return render_page(
        request, actor, "memories/erase_end_user.html", user_id=user_id, count=erased.count
    )
