"""Storing and deleting the reports on memory files, whose pointers protect memories."""

from django.db import transaction

from agents.files import FileReport, delete_report, save_report
from agents.models import MemoryFile
from memories.models import MovedEntry
from memories.scopes import visible_with_personal
from memories.writes.tidy import make_private
from projects.access import Actor
from projects.validation import Redactor


@transaction.atomic
def report_file(actor: Actor, report: FileReport) -> MemoryFile | None:
    """Store the report, and stop protecting the memories that the file no longer needs."""
    if report.private:
        actor.require_write()
        make_private(actor, Redactor().clean(report.path, "path"))
    file = save_report(actor, report)
    entries = MovedEntry.objects.filter(memory__in=visible_with_personal(actor), is_pointed_at=True)
    if report.event == "untidy":
        entries.filter(memory__public_id__in=report.memory_ids).update(is_pointed_at=False)
    # A tracked file has other branches and clones, whose pointers this report cannot see.
    if file and not report.tracked:
        entries.filter(path=file.path).update(is_pointed_at=False)
    return file


@transaction.atomic
def forget_file(actor: Actor, file_id: int) -> MemoryFile:
    """Delete the report of a file or machine that is gone. A new report recreates it."""
    file = delete_report(actor, file_id)
    personal = actor.personal_project if file.user_id == actor.user.pk else None
    entries = MovedEntry.objects.filter(memory__project__in=(actor.project, personal))
    entries.filter(path=file.path).update(is_pointed_at=False)
    return file
