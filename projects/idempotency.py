"""Idempotent writes: a write's receipt is stored in the same transaction as its effect.

The caller identifies the write with an `Idempotency-Key`, which is scoped to one token and expires,
or with a `write_id`, which is scoped to a project and its end user, and is permanent. Either may
contain a secret, so only its digest is stored. The dashboard's forms use `submitted_once`.
"""

import hashlib
import hmac
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from django.db import transaction

from projects.access import Caller
from projects.errors import Conflict
from projects.locks import lock_if_free, lock_until_commit
from projects.models import IdempotencyKey, Project, User


def _digest(scoped_key: str) -> str:
    return hashlib.sha256(scoped_key.encode(errors="surrogatepass")).hexdigest()


def _run(
    scoped_key: str, act: Callable[[], Any], request_hash: str = "", **owner: Any
) -> tuple[IdempotencyKey, bool]:
    """The key's row, and whether this was its first use."""
    key_hash = _digest(scoped_key)
    with transaction.atomic():
        lock_until_commit(key_hash)
        if earlier := IdempotencyKey.objects.filter(key_hash=key_hash, **owner).first():
            return earlier, False
        row = IdempotencyKey(key_hash=key_hash, request_hash=request_hash, receipt=act(), **owner)
        row.save()
        return row, True


def run_once(caller: Caller, key: str, request: bytes, act: Callable[[], Any]) -> Any:
    """Run `act`, or return the stored receipt if this Idempotency-Key was used before."""
    scoped_key = f"{caller.token.pk if caller.token else ''}:{key}"
    # Keyed, so that the stored hash cannot confirm a guess at a secret in the request.
    request_hash = hmac.new(scoped_key.encode(), request, "sha256").hexdigest()
    row, _ = _run(scoped_key, act, request_hash, user=caller.user)
    if row.request_hash != request_hash:
        raise Conflict(
            "That Idempotency-Key was used for a different request. Send a new key.",
            code="idempotency_key_reused",
        )
    return row.receipt


def run_once_ever(
    project: Project, write_id: str, act: Callable[[], Any], *, end_user: str = ""
) -> tuple[Any, bool]:
    """Run `act` unless this write_id was used before. Returns the receipt, and whether it ran."""
    scope = f"{project.pk}/{_digest(end_user)}" if end_user else project.pk
    row, is_first = _run(f"{scope}:{write_id}", act, project=project)
    return row.receipt, is_first


@contextmanager
def submitted_once(user: User, key: str) -> Iterator[IdempotencyKey]:
    """The row for a form's submission. It has a receipt only if the form succeeded before.

    A receipt that the block sets is stored afterwards. The block gets no transaction, because a
    view may commit in batches, or count a failed password attempt.
    """
    owner = {"user": user, "key_hash": _digest(f"form:{key}")}
    with lock_if_free(_digest(key)) as is_free:
        if not is_free:
            raise Conflict("That is still being done. Try again in a moment.")
        row = IdempotencyKey.objects.filter(**owner).first() or IdempotencyKey(**owner)
        yield row
        if row.receipt is not None and row.pk is None:
            row.save()


def receipt_of(project: Project, write_id: str) -> Any:
    """The stored receipt for a write_id, or None if it has not been used."""
    rows = IdempotencyKey.objects.filter(
        project=project, key_hash=_digest(f"{project.pk}:{write_id}")
    )
    return rows.values_list("receipt", flat=True).first()
