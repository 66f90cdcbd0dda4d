"""Settings: the audit log."""

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from projects.access import Actor
from projects.audit import events_of
from projects.models import AuditEvent, Token
from thyma_web.views.base import page_of, project_page, render_page

# An action that is missing here is shown by its own name.
VERBS = {
    "project.create": "created the project",
    "project.rename": "renamed the project to",
    "project.delete": "deleted the project",
    "project.demo": "filled the demo project",
    "project.include": "included",
    "project.exclude": "ended the include of",
    "token.create": "created the token",
    "token.revoke": "revoked the token",
    "invitation.create": "made an invitation",
    "invitation.withdraw": "withdrew an invitation",
    "member.join": "joined",
    "member.role": "changed the role of",
    "member.remove": "removed",
    "plan.grant": "granted",
    "plan.revoke": "revoked",
    "plan.request": "asked for Pro",
    "plan.withdraw": "withdrew the request for Pro",
    "plan.approve": "approved the request for Pro",
    "plan.decline": "declined the request for Pro",
    "repository.register": "registered",
    "repository.unregister": "unregistered",
    "repository.lapse": "found no longer eligible:",
    "repository.recover": "found eligible again:",
    "machine.approve": "approved the machine",
    "guard.set": "set the guard for",
    "procedure.approve": "approved the procedure",
    "procedure.enable": "enabled the procedure",
    "procedure.disable": "disabled the procedure",
    "agent.add": "added the agent",
    "agent.rename": "renamed an agent to",
    "agent.merge": "merged an agent into",
    "agent.hand_over": "handed over",
    "agent.archive": "archived",
    "agent.unarchive": "unarchived",
    "coordinator.name": "named as coordinator",
    "coordinator.clear": "cleared the coordinator role of",
    "file.forget": "forgot the memory file",
    "upkeep.change": "changed the upkeep settings",
    "trash.expire": "emptied the trash in",
    "memory.purge": "erased",
    "end_user.erase": "erased an end user",
}


def describe_details(event: AuditEvent) -> str:
    return ", ".join(
        f"{name.replace('_', ' ')}: {len(value) if isinstance(value, list) else value}"
        for name, value in event.details.items()
        if value not in (None, "")
    )


@require_safe
@project_page
def audit_log(request: HttpRequest, actor: Actor) -> HttpResponse:
    page = page_of(request, events_of(actor))
    targets = [event.target for event in page if event.action.startswith("token.")]
    tokens = Token.objects.select_related("agent").filter(public_id__in=targets)
    by_id = {token.public_id: token for token in tokens}
    events = [
        (
            event,
            VERBS.get(event.action, event.action),
            by_id.get(event.target),
            describe_details(event),
        )
        for event in page
    ]
    return render_page(request, actor, "projects/audit.html", page=page, events=events)
