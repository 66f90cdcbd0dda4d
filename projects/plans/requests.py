"""Owners' requests to the server's admins for Pro."""

from projects.access import Actor
from projects.audit import record_event
from projects.models import PlanRequest, Project
from projects.plans.licences import changing_plan, close_request, open_request
from projects.validation import Redactor

MESSAGE_LENGTH = 500


def request_pro(actor: Actor, message: str = "", *, repository: str = "") -> None:
    """A project has one open request; asking again adds to it."""
    actor.require_owner("ask for Pro")
    message = Redactor().clean_line(message, "The message", MESSAGE_LENGTH)
    with changing_plan(actor.project):
        request = open_request(actor.project) or PlanRequest(project=actor.project)
        request.user = actor.user
        request.message = message or request.message
        request.repository = repository or request.repository
        request.save()
        record_event(actor, actor.project, "plan.request", repository)


def withdraw_request(actor: Actor) -> None:
    actor.require_owner("withdraw a request for Pro")
    with changing_plan(actor.project):
        if request := open_request(actor.project):
            close_request(request, PlanRequest.State.WITHDRAWN)
            record_event(actor, actor.project, "plan.withdraw")


def latest_request(project: Project) -> PlanRequest | None:
    """The latest request if it is open, or if it was declined and nothing was granted since."""
    request = project.plan_requests.select_related("user").order_by("id").last()
    if request is None or request.state == PlanRequest.State.OPEN:
        return request
    granted_since = project.licences.filter(created_at__gt=request.closed_at).exists()
    return request if request.state == PlanRequest.State.DECLINED and not granted_since else None
