"""Admin pages for users and the audit log."""

from django import forms
from django.contrib import admin
from django.http import HttpRequest

from projects import administration
from projects.models import AuditEvent, User
from thyma_web.admin.base import Admin, caller_of
from thyma_web.views.audit import describe_details


class AccountForm(forms.ModelForm[User]):
    is_superuser = forms.BooleanField(
        label="Admin", required=False, help_text="Runs this server: its plans and its people."
    )
    is_active = forms.BooleanField(
        label="Active",
        required=False,
        help_text="An inactive person cannot sign in, and their tokens stop. Nothing is deleted.",
    )


class UserAdmin(Admin[User]):
    form = AccountForm
    ordering = ("username",)
    list_display = ("username", "is_admin", "is_active", "last_login", "date_joined")
    search_fields = ("username",)
    readonly_fields = ("last_login", "date_joined")
    fields = ("is_superuser", "is_active", *readonly_fields)

    @admin.display(description="Admin", boolean=True, ordering="is_superuser")
    def is_admin(self, user: User) -> bool:
        return user.is_superuser

    def save_model(
        self, request: HttpRequest, obj: User, form: forms.BaseForm, change: bool
    ) -> None:
        administration.set_account(
            caller_of(request), obj, is_admin=obj.is_superuser, is_active=obj.is_active
        )


class AuditEventAdmin(Admin[AuditEvent]):
    ordering = ("-id",)
    fields = list_display = ("created_at", "user", "action", "project", "target", "more")
    list_display_links = None
    list_filter = ("action",)
    list_select_related = ("project", "user")
    search_fields = ("project__name", "project__public_id", "user__username")

    def has_change_permission(self, request: HttpRequest, obj: AuditEvent | None = None) -> bool:
        return False

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        return lookup == "action"

    @admin.display(description="Details")
    def more(self, event: AuditEvent) -> str:
        return describe_details(event)
