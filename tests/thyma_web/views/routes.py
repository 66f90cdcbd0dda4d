"""Every page and form of the dashboard, with a request that succeeds and who may send it.

A URL that is missing here fails the suite, so none can be added without deciding its rules.
"""

from dataclasses import dataclass, field

ROLES = ("anonymous", "signed_in", "viewer", "member", "owner", "admin")


@dataclass(frozen=True)
class Page:
    # The least of ROLES that may send it. "viewer" and above are roles in the project.
    least: str = "viewer"
    # A value such as "{memory_id}" is filled in from the scene.
    form: dict = field(default_factory=dict)
    needs_pro: bool = False
    upload: bytes | None = None
    # URL arguments other than the usual ones, by their name in the scene.
    using: dict = field(default_factory=dict)


ONE = {"id": "{memory_id}"}
STEP = {"memory": "{memory_id}:1"}
PASSWORD = {"password": "seven brisk otters", "repeated": "seven brisk otters"}

# By method and URL name.
PAGES = {
    "GET start": Page("signed_in"),
    "GET sign_in": Page("anonymous"),
    "GET sign_in_link": Page("anonymous", using={"secret": "sign_in_secret"}),
    "POST sign_out": Page("anonymous"),
    "GET password": Page("signed_in"),
    "POST password": Page("signed_in", PASSWORD),
    "GET password_link": Page("anonymous", using={"secret": "password_secret"}),
    "GET invitation": Page("anonymous", using={"secret": "invitation_secret"}),
    "GET new_project": Page("signed_in"),
    "POST new_project": Page("signed_in", {"name": "another"}),
    "GET home": Page(),
    "GET search": Page(),
    "GET export": Page(),
    "GET end_users": Page(),
    "GET erase_end_user": Page("member", {"user_id": "c-17"}),
    "POST erase_end_user": Page("member", {"user_id": "c-17"}),
    "GET import_and_export": Page(),
    "POST import_and_export": Page(
        "member", {"agent": "ops", "confirmed": "on"}, needs_pro=True, upload=b"A fact"
    ),
    "GET download_project": Page(),
    "GET try_task": Page(),
    "POST try_task": Page(form={"task": "a fact", "agent": "ops", "limit": "5", "budget": "900"}),
    "GET review": Page(),
    "POST review_merge": Page("member", STEP | {"survivor": "{memory_id}"}, needs_pro=True),
    "POST review_rewrite": Page("member", STEP | {"text": "In other words"}, needs_pro=True),
    "POST review_keep": Page("member", STEP),
    "POST review_delete": Page("member", STEP),
    "POST stale_keep": Page("member"),
    "POST stale_update": Page("member", {"version": "1", "body": "Other words"}, needs_pro=True),
    "POST review_reopen": Page("member"),
    **{
        f"POST feedback_{verdict}": Page("member", {"task": "a task"}, needs_pro=True)
        for verdict in ("helped", "irrelevant", "wrong")
    },
    "POST still_true": Page("member", needs_pro=True),
    "POST dismiss_notices": Page("member"),
    "GET failures": Page(),
    "POST retire_failure": Page("member"),
    "GET corrections": Page(),
    "POST corrections": Page("member", {"wrong": "npm", "type": "fact"}, needs_pro=True),
    "GET procedures": Page(),
    "GET procedure": Page(),
    "POST enable_procedure": Page("member"),
    "POST disable_procedure": Page("member"),
    "GET guard": Page(),
    "POST set_guard": Page("member", {"mode": "warn"}),
    "GET upkeep": Page(),
    "POST upkeep": Page("owner", {"most_facts": "9", "most_rules": "9", "most_episodes": "9"}),
    "GET inbox": Page(),
    "POST inbox": Page("member", {"to": "ops", "text": "Hello"}),
    "POST preview_message": Page(form={"to": "ops", "text": "Hello"}),
    "GET inbox_changes": Page(),
    "GET inbox_unread": Page(),
    # Each person has a thread of their own.
    "GET thread": Page(),
    "POST thread": Page("member", {"to": "ops", "text": "Hello"}),
    "POST cancel_request": Page("member"),
    "GET agent_inbox": Page(),
    "POST agent_inbox": Page("member", {"to": "ops", "text": "Hello"}),
    "GET agent_thread": Page(),
    "POST agent_thread": Page("member", {"to": "ops", "text": "Hello"}),
    "POST ask_full_files": Page("member", needs_pro=True),
    "POST ask_agent": Page("member", needs_pro=True),
    "GET changes": Page(),
    "GET change": Page(),
    "POST undo": Page("member"),
    "POST pin": Page("member", ONE, needs_pro=True),
    "POST unpin": Page("member", ONE, needs_pro=True),
    "POST tag": Page("member", ONE | {"tag": "money"}, needs_pro=True),
    "POST delete": Page("member", ONE),
    "GET confirm_delete": Page("member"),
    "GET agent_files": Page(),
    "POST forget_file": Page("member"),
    "POST restore": Page("member", {"id": "{trashed_id}"}),
    "GET memory": Page(),
    "GET edit": Page("member"),
    "POST edit": Page("member", {"text": "Changed", "version": "1"}, needs_pro=True),
    "POST restore_revision": Page("member", needs_pro=True),
    "GET purge": Page("member"),
    "POST purge": Page("member"),
    "GET add_agent": Page("member"),
    "POST add_agent": Page("member", {"name": "new"}),
    "GET agent": Page(),
    "GET new_memory": Page("member"),
    "POST new_memory": Page("member", {"type": "semantic", "text": "New"}, needs_pro=True),
    "GET agent_sessions": Page(),
    "GET agent_session": Page(),
    "GET impact": Page(),
    "GET impact_list": Page(),
    "GET agent_impact": Page(),
    "GET agent_impact_list": Page(),
    "GET agent_trash": Page(),
    "GET erase_trash": Page("member", {"all": "on"}),
    "POST erase_trash": Page("member", {"all": "on"}),
    "GET agent_settings": Page("member"),
    "POST agent_settings": Page("member", {"name": "renamed"}),
    "POST archive_agent": Page("member", {"on": "1"}),
    "POST name_coordinator": Page("owner", {"on": "1"}),
    "GET members": Page(),
    "POST members": Page("owner", {"role": "member"}),
    "POST set_role": Page("owner", {"role": "viewer"}),
    "POST remove_member": Page("owner"),
    "POST reset_password": Page("admin"),
    "POST withdraw_invitation": Page("owner"),
    "GET tokens": Page(),
    "POST tokens": Page(form={"name": "CI", "scope": "/project", "days": "30"}),
    # Each person revokes a token of their own.
    "POST revoke_token": Page(),
    "GET pair": Page("signed_in"),
    "POST deny_pairing": Page("signed_in", {"code": "{user_code}"}),
    "POST approve_pairing": Page("member", {"code": "{user_code}"}, needs_pro=True),
    "GET machines": Page(),
    "GET includes": Page(),
    "POST includes": Page("owner", {"other": "{other}"}),
    "POST exclude": Page("owner"),
    "GET plan": Page(),
    "POST register_repository": Page("owner", {"url": "https://forge.invalid/acme/shop"}),
    "POST unregister_repository": Page("owner"),
    "POST request_pro": Page("owner"),
    "POST withdraw_plan_request": Page("owner"),
    "GET audit": Page("owner"),
    "GET project_settings": Page("owner"),
    "POST project_settings": Page("owner", {"name": "renamed"}),
    "GET delete_project": Page("owner"),
    "POST delete_project": Page("owner", {"name": "{project_name}"}),
}
