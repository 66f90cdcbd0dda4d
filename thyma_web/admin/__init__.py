"""The Django admin: plans, requests, users and the audit log. It shows no memories or tokens."""

from projects.models import AuditEvent, PlanPolicy, PlanRequest, Project, User
from thyma_web.admin.base import Site
from thyma_web.admin.plans import PlanPolicyAdmin, PlanRequestAdmin, ProjectAdmin
from thyma_web.admin.server import AuditEventAdmin, UserAdmin

site = Site()
site.disable_action("delete_selected")
site.register(Project, ProjectAdmin)
site.register(PlanRequest, PlanRequestAdmin)
site.register(PlanPolicy, PlanPolicyAdmin)
site.register(User, UserAdmin)
site.register(AuditEvent, AuditEventAdmin)
