"""Projects with their plans, requests for Pro, and the plan of new projects."""

from collections.abc import Iterator
from datetime import date
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.views.main import ChangeList
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.html import format_html

from projects import administration
from projects.errors import Invalid
from projects.models import Licence, PlanPolicy, PlanRequest, Project
from projects.plans.entitlements import day, plan_status_of
from projects.plans.requests import MESSAGE_LENGTH
from thyma.shared.text.display import age, counted
from thyma_web.admin.base import Admin, caller_of
from thyma_web.workflows.usage import ProjectUsage, usage_of


class DecisionForm(forms.ModelForm[Any]):
    until = forms.DateField(
        label="Last day of Pro",
        required=False,
        widget=forms.DateInput({"type": "date"}, "%Y-%m-%d"),
        help_text="In UTC; 14 days of grace follow. Leave it empty for no end.",
    )

    def clean_until(self) -> date | None:
        until: date | None = self.cleaned_data["until"]
        try:
            administration.end_of_day(until)
        except Invalid as refusal:
            raise forms.ValidationError(refusal.message) from None
        if until and self.data.get("decision") in ("free", "decline"):
            raise forms.ValidationError("Only Pro can have a last day. Leave it empty.")
        return until


class PlanForm(DecisionForm):
    decision = forms.ChoiceField(
        label="Put it on",
        widget=forms.RadioSelect,
        choices={
            "pro": "Pro, in place of any earlier grant",
            "free": "Free, at once. Nothing is deleted",
        },
    )


class RequestForm(DecisionForm):
    decision = forms.ChoiceField(
        widget=forms.RadioSelect, choices={"approve": "Approve", "decline": "Decline"}
    )
    reason = forms.CharField(
        required=False,
        max_length=MESSAGE_LENGTH,
        widget=forms.TextInput({"class": "vTextField"}),
        help_text="If you decline, the owners see this.",
    )
    shown_repository = forms.CharField(required=False, widget=forms.HiddenInput)

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.initial["shown_repository"] = self.instance.repository


class PlanFilter(admin.SimpleListFilter):
    title = parameter_name = "plan"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [("free", "Free"), ("pro", "Pro"), ("ending", "Pro, about to end")]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Project]) -> QuerySet[Project]:
        return queryset.filter(pk__in=list(self._matching(queryset))) if self.value() else queryset

    def _matching(self, projects: QuerySet[Project]) -> Iterator[int]:
        for project in projects.prefetch_related("licences"):
            status = plan_status_of(project)
            if status.warning if self.value() == "ending" else status.plan == self.value():
                yield project.pk


class LicenceInline(admin.TabularInline[Licence, Project]):
    model = Licence
    fields = readonly_fields = (
        *("source", "repository", "created_at"),
        *("expires_at", "revoked_at", "checked_at"),
    )
    ordering = ("-id",)
    can_delete = False
    max_num = 0

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


def _usage(project: Project) -> ProjectUsage:
    if "usage" not in vars(project):
        _attach_usage([project])
    usage: ProjectUsage = vars(project)["usage"]
    return usage


def _attach_usage(projects: list[Project]) -> None:
    for usage in usage_of(projects):
        vars(usage.project)["usage"] = usage


class ProjectAdmin(Admin[Project]):
    form = PlanForm
    ordering = ("name", "id")
    list_display = (
        *("name", "identifier", "owners", "plan", "expiry", "open_request"),
        *("members", "agents_count", "memories_count", "last_write"),
    )
    list_filter = (PlanFilter,)
    search_fields = ("name", "public_id", "memberships__user__username")
    actions = ("grant_pro", "revoke_pro")
    readonly_fields = ("why", *list_display[1:])
    fieldsets = (
        (None, {"fields": ("identifier", "owners", "plan", "why", "expiry", "open_request")}),
        ("Change the plan", {"fields": ("decision", "until")}),
        ("Usage", {"fields": ("members", "agents_count", "memories_count", "last_write")}),
    )
    inlines = (LicenceInline,)

    def get_changelist_instance(self, request: HttpRequest) -> ChangeList:
        listing = super().get_changelist_instance(request)
        _attach_usage(list(listing.result_list))
        return listing

    def save_model(
        self, request: HttpRequest, obj: Project, form: forms.BaseForm, change: bool
    ) -> None:
        if form.cleaned_data["decision"] == "pro":
            administration.grant_pro(caller_of(request), obj, form.cleaned_data["until"])
        else:
            administration.revoke_pro(caller_of(request), obj)

    @admin.action(description="Grant Pro, with no end")
    def grant_pro(self, request: HttpRequest, projects: QuerySet[Project]) -> None:
        for project in projects:
            administration.grant_pro(caller_of(request), project)
        self.message_user(request, f"Put {counted(len(projects), 'project')} on Pro.")

    @admin.action(description="Revoke Pro, at once")
    def revoke_pro(self, request: HttpRequest, projects: QuerySet[Project]) -> None:
        for project in projects:
            administration.revoke_pro(caller_of(request), project)
        self.message_user(request, f"Put {counted(len(projects), 'project')} on Free.")

    @admin.display(description="ID")
    def identifier(self, project: Project) -> str:
        return project.public_id

    def owners(self, project: Project) -> str:
        return ", ".join(_usage(project).owners)

    def plan(self, project: Project) -> str:
        return _usage(project).status.plan.title()

    def why(self, project: Project) -> str:
        return _usage(project).status.why

    def expiry(self, project: Project) -> str:
        status = _usage(project).status
        if status.in_grace and status.grace_ends_at:
            return f"grace until {day(status.grace_ends_at)}"
        return day(status.expires_at) if status.expires_at else "-"

    @admin.display(description="Request")
    def open_request(self, project: Project) -> str:
        if (asked := _usage(project).request) is None:
            return "-"
        url = reverse("admin:projects_planrequest_change", args=[asked.pk])
        return format_html('<a href="{}">Decide</a>', url)

    def members(self, project: Project) -> int:
        return _usage(project).members

    @admin.display(description="Agents")
    def agents_count(self, project: Project) -> int:
        return _usage(project).agents

    @admin.display(description="Memories")
    def memories_count(self, project: Project) -> str:
        return f"{_usage(project).memories:,}"

    def last_write(self, project: Project) -> str:
        moment = _usage(project).last_write_at
        return age(moment) if moment else "never"


class PlanRequestAdmin(Admin[PlanRequest]):
    form = RequestForm
    ordering = ("-closed_at", "id")  # Postgres sorts the open ones, whose time is null, first.
    list_display = ("__str__", "state", "user", "message", "repository", "created_at")
    list_filter = ("state",)
    list_select_related = ("project", "user")
    readonly_fields = ("project", "user", "created_at", "message", "repository", "state", "answer")

    def has_change_permission(self, request: HttpRequest, obj: PlanRequest | None = None) -> bool:
        return obj is None or obj.state == PlanRequest.State.OPEN

    def change_view(self, request: HttpRequest, *arguments: Any, **options: Any) -> HttpResponse:
        try:
            return super().change_view(request, *arguments, **options)
        except PermissionDenied:
            messages.error(request, "Nothing was changed: it was already decided or withdrawn.")
            return redirect(request.path)

    def get_fieldsets(self, request: HttpRequest, obj: PlanRequest | None = None) -> Any:
        asked = ("project", "user", "created_at", "message", "repository")
        if not self.has_change_permission(request, obj):
            return [(None, {"fields": (*asked, "state", "answer")})]
        by_hand = "Approving takes your word that the repository is public. It is never checked."
        decision = {
            "fields": ("decision", "until", "reason", "shown_repository"),
            "description": by_hand if obj and obj.repository else "",
        }
        return [(None, {"fields": asked}), ("Decide", decision)]

    def save_model(
        self, request: HttpRequest, obj: PlanRequest, form: forms.BaseForm, change: bool
    ) -> None:
        caller, given = caller_of(request), form.cleaned_data
        if given["decision"] == "approve":
            shown = given["shown_repository"]
            administration.approve_request(caller, obj.project, given["until"], repository=shown)
        else:
            administration.decline_request(caller, obj.project, given["reason"])


class PlanPolicyAdmin(Admin[PlanPolicy]):
    fields = ("pro_for_admins", "pro_for_others")

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return redirect("admin:projects_planpolicy_change", PlanPolicy.current().pk)

    def get_object(
        self, request: HttpRequest, object_id: str, from_field: Any = None
    ) -> PlanPolicy:
        return PlanPolicy.current()

    def save_model(
        self, request: HttpRequest, obj: PlanPolicy, form: forms.BaseForm, change: bool
    ) -> None:
        administration.set_plan_of_new_projects(caller_of(request), **form.cleaned_data)
