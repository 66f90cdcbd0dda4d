"""The admin shares the dashboard's sign-in, and changes things only through the apps' functions."""

from typing import Any, TypeVar, cast

from django.contrib import admin, messages
from django.contrib.auth.views import redirect_to_login
from django.db.models import Model
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect
from django.urls import reverse

from projects.access import Caller
from projects.errors import Refusal
from projects.models import User
from thyma_web.views.base import same_site_url, sign_out_if_token_revoked
from thyma_web.views.errors import show_error

Row = TypeVar("Row", bound=Model)


def caller_of(request: HttpRequest) -> Caller:
    return Caller(user=cast(User, request.user))


class Site(admin.AdminSite):
    site_header = site_title = "Thyma admin"
    index_title = "This server"
    enable_nav_sidebar = False

    def has_permission(self, request: HttpRequest) -> bool:
        sign_out_if_token_revoked(request)
        return isinstance(request.user, User) and request.user.is_superuser

    def login(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        """Use the dashboard's sign-in page: the admin's own form would bypass the throttle."""
        next_url = same_site_url(request, request.GET.get("next")) or reverse("admin:index")
        if self.has_permission(request):
            return HttpResponseRedirect(next_url)
        if request.user.is_authenticated:
            return show_error(request, 403, "Only an admin of this server can open this page.")
        return redirect_to_login(next_url)

    def password_change(self, request: HttpRequest, extra_context: Any = None) -> Any:
        return redirect("password")


class Admin(admin.ModelAdmin[Row]):
    """Nothing is added or deleted here. Subclasses that change a row do it in `save_model`."""

    show_facets = admin.ShowFacets.NEVER

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Row | None = None) -> bool:
        return False

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        """Allow only the listed filters: any other could probe a column that is not shown."""
        offered = {getattr(each, "parameter_name", f"{each}__exact") for each in self.list_filter}
        return lookup in offered

    def changeform_view(
        self,
        request: HttpRequest,
        object_id: str | None = None,
        form_url: str = "",
        extra_context: dict[str, Any] | None = None,
    ) -> HttpResponse:
        context = {"show_save_and_continue": False, **(extra_context or {})}
        try:
            return super().changeform_view(request, object_id, form_url, context)
        except Refusal as refusal:
            messages.error(request, refusal.message)
            return HttpResponseRedirect(request.get_full_path())

    def history_view(self, request: HttpRequest, *arguments: Any, **options: Any) -> HttpResponse:
        return redirect("admin:projects_auditevent_changelist")

    def log_change(self, request: HttpRequest, obj: Row, message: Any) -> Any:
        """Skip the admin's own log: the change is already in the audit log."""
