"""Storing messages, and notifying the streams and long polls that wait on a mailbox."""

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
    """A transaction under the project's inbox lock, so that message IDs follow commit order."""
    with transaction.atomic():
        lock_until_commit(f"inbox of {project_id}")
        yield


def mailbox_of(project: Project, owner: Agent | User) -> Mailbox:
    field = "agent" if isinstance(owner, Agent) else "user"
    key: dict[str, Any] = {field: owner}
    mailbox = project.mailboxes.filter(**key).first()
    if mailbox is None:
        with changing_inbox(project.pk):
            mailbox, _ = project.mailboxes.get_or_create(**key)
    setattr(mailbox, field, owner)  # Saves loading it again.
    return mailbox


def notify_changed(mailbox_ids: Iterable[int | None]) -> None:
    """Bump the mailboxes' versions and NOTIFY. Postgres delivers it only if the caller commits."""
    if changed := list(set(filter(None, mailbox_ids))):
        with connection.cursor() as cursor:
            cursor.execute(_BUMP_AND_NOTIFY, [changed])


def post_message(thread: Thread | None, recipient: Mailbox, **fields: Any) -> Message:
    """Store a message, in a new thread if none is given. Call inside `changing_inbox`."""
    thread = thread or Thread.objects.create(project_id=recipient.project_id)
    message = Message.objects.create(thread=thread, recipient=recipient, **fields)
    notify_changed([recipient.pk, message.sender_id])
    return message
