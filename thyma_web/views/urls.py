from django.urls import URLPattern, URLResolver, include, path

from memories.upkeep.plan_format import Decision
from thyma.shared.text.feedback import Verdict
from thyma_web.views import (
    accounts,
    actions,
    agents,
    audit,
    briefing_preview,
    browse,
    changes,
    corrections,
    editing,
    failures,
    feedback,
    files,
    guard,
    home,
    inbox,
    members,
    memory,
    pairing,
    plans,
    procedures,
    review,
    stale,
    tokens,
    transfer,
    upkeep,
)

agent_pages = [
    path("", browse.agent_memories, name="agent"),
    path("new", editing.new_memory, name="new_memory"),
    path("inbox/", inbox.agent_inbox, name="agent_inbox"),
    path("inbox/<thread_id>", inbox.agent_inbox, name="agent_thread"),
    path("ask/<kind>", inbox.ask_agent, name="ask_agent"),
    path("sessions", agents.sessions, name="agent_sessions"),
    path("files", files.agent_files, name="agent_files"),
    path("trash", browse.trash, name="agent_trash"),
    path("settings", agents.agent_settings, name="agent_settings"),
    path("nothing-to-do", review.dismiss, name="dismiss_notices"),
    path("archive", agents.archive, name="archive_agent"),
    path("coordinator", agents.coordinate, name="name_coordinator"),
]

settings_pages = [
    path("", members.member_list, name="members"),
    path("members/<username>/role", members.set_role, name="set_role"),
    path("members/<username>/remove", members.remove, name="remove_member"),
    path("members/<username>/password", members.reset_password, name="reset_password"),
    path("invitations/<int:invitation>/withdraw", members.withdraw, name="withdraw_invitation"),
    path("tokens", tokens.token_list, name="tokens"),
    path("tokens/<token_id>/revoke", tokens.revoke, name="revoke_token"),
    path("machines", pairing.machines, name="machines"),
    path("machines/approve", pairing.approve, name="approve_pairing"),
    path("plan", plans.plan, name="plan"),
    path("plan/register", plans.register, name="register_repository"),
    path("plan/unregister", plans.unregister, name="unregister_repository"),
    path("plan/request", plans.request_pro, name="request_pro"),
    path("plan/withdraw", plans.withdraw, name="withdraw_plan_request"),
    path("upkeep", upkeep.upkeep_settings, name="upkeep"),
    path("data", transfer.import_and_export, name="import_and_export"),
    path("data/export", transfer.download, name="download_project"),
    path("audit", audit.audit_log, name="audit"),
]

experience_pages = [
    path("", failures.failure_list, name="failures"),
    path("failures/<failure_id>/retire", failures.retire, name="retire_failure"),
    path("corrections", corrections.correction_list, name="corrections"),
    path("procedures/", procedures.procedure_list, name="procedures"),
    path("procedures/<procedure_id>", procedures.procedure_page, name="procedure"),
    path(
        "procedures/<procedure_id>/enable",
        procedures.set_enabled,
        {"enabled": True},
        "enable_procedure",
    ),
    path(
        "procedures/<procedure_id>/disable",
        procedures.set_enabled,
        {"enabled": False},
        "disable_procedure",
    ),
    path("guard", guard.guard_page, name="guard"),
    path("guard/<rule>", guard.set_mode, name="set_guard"),
]

project_pages: list[URLPattern | URLResolver] = [
    path("", home.home, name="home"),
    path("memories", browse.project_memories, name="search"),
    path("memories/export", browse.export, name="export"),
    path("memories/pin", actions.pin, {"pinned": True}, name="pin"),
    path("memories/unpin", actions.pin, {"pinned": False}, name="unpin"),
    path("memories/tag", actions.tag, name="tag"),
    path("memories/delete", actions.delete, name="delete"),
    path("memories/delete/confirm", actions.confirm_delete, name="confirm_delete"),
    path("files/<int:file_id>/forget", files.forget, name="forget_file"),
    path("memories/restore", actions.restore, name="restore"),
    path("inbox/", inbox.my_inbox, name="inbox"),
    path("inbox/preview", inbox.preview, name="preview_message"),
    path("inbox/changes", inbox.changes, name="inbox_changes"),
    path("inbox/unread", inbox.unread, name="inbox_unread"),
    path("inbox/<thread_id>", inbox.my_thread, name="thread"),
    path("requests/full-files", inbox.ask_full_files, name="ask_full_files"),
    path("requests/<request_id>/cancel", inbox.cancel, name="cancel_request"),
    path("try", briefing_preview.try_task, name="try_task"),
    path("review", review.queue, name="review"),
    *(
        path(f"review/{each}", review.decide, {"action": each}, f"review_{each}")
        for each in Decision
    ),
    path("review/stale/<str:memory_id>/keep", stale.keep, name="stale_keep"),
    path("review/stale/<str:memory_id>/update", stale.update, name="stale_update"),
    path("review/kept/<int:finding>/reopen", review.reopen, name="review_reopen"),
    path("changes/", changes.changes, name="changes"),
    path("changes/<change_id>", changes.change, name="change"),
    path("changes/<change_id>/undo", changes.undo_change, name="undo"),
    path("new-agent", agents.add_agent, name="add_agent"),
    path("agents/<agent>/", include(agent_pages)),
    path("experience/", include(experience_pages)),
    path("settings/", include(settings_pages)),
]

urlpatterns = [
    path("", home.start, name="start"),
    path("sign-in", accounts.sign_in, name="sign_in"),
    path("sign-in/<secret>", accounts.sign_in_link, name="sign_in_link"),
    path("sign-out", accounts.sign_out, name="sign_out"),
    path("password", accounts.account, name="password"),
    path("password/<secret>", accounts.password_link, name="password_link"),
    path("join/<secret>", accounts.invitation, name="invitation"),
    path("pair", pairing.pair, name="pair"),
    path("pair/deny", pairing.deny, name="deny_pairing"),
    path("new-project", home.new_project, name="new_project"),
    path("p/<project>/", include(project_pages)),
    path("m/<memory_id>", memory.memory_page, name="memory"),
    path("m/<memory_id>/edit", editing.edit, name="edit"),
    *(
        path(f"m/<memory_id>/{each}", feedback.feedback, {"verdict": each}, f"feedback_{each}")
        for each in Verdict
    ),
    path("m/<memory_id>/still-true", feedback.still_true, name="still_true"),
    path("m/<memory_id>/purge", actions.purge, name="purge"),
    path("m/<memory_id>/restore/<int:revision>", editing.restore_revision, name="restore_revision"),
]
