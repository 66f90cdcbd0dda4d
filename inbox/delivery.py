"""Putting messages into mailboxes, and ringing for whoever waits on them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from django.db import connection, transaction

from agents.models import Agent
from inbox.models import Mailbox, Message, Thread
from projects.locks import lock_until_commit
from projects.models import Project, User

CHANNEL = "thyma_inbox"

_BUMP_AND_NOTIFY = f"""
    WITH changed AS (
        UPDATE {Mailbox._meta.db_table} SET version = version + 1 WHERE id = ANY(%s) RETURNING id
    )
    SELECT pg_notify('{CHANNEL}', id::text) FROM changed
"""


@contextmanager
def changing_inbox(project_id: int) -> Iterator[None]:
    """One writer per project at a time, so that message keys follow commit order."""
    with transaction.atomic():
        lock_until_commit(f"inbox of {project_id}")
        yield


def mailbox_of(project: Project, holder: Agent | User) -> Mailbox:
    field = "agent" if isinstance(holder, Agent) else "user"
    key: dict[str, Any] = {field: holder}
    mailbox = project.mailboxes.filter(**key).first()
    if mailbox is None:
        with changing_inbox(project.pk):
            mailbox, _ = project.mailboxes.get_or_create(**key)
    setattr(mailbox, field, holder)  # Saves loading it again.
    return mailbox


def notify_changed(mailbox_ids: Iterable[int | None]) -> None:
    """Postgres tells the listeners when the transaction commits, and never if it does not."""
    if changed := list(set(filter(None, mailbox_ids))):
        with connection.cursor() as cursor:
            cursor.execute(_BUMP_AND_NOTIFY, [changed])


def post_message(thread: Thread | None, recipient: Mailbox, **fields: Any) -> Message:
    """Call this inside `changing_inbox`. Without a thread, it starts one."""
    thread = thread or Thread.objects.create(project_id=recipient.project_id)
    message = Message.objects.create(thread=thread, recipient=recipient, **fields)
    notify_changed([recipient.pk, message.sender_id])
    return message
