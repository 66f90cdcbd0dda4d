"""Idempotent routes, using the Idempotency-Key header or a `write_id`."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

from django.http import HttpRequest
from pydantic import TypeAdapter

from projects.access import Actor
from projects.errors import Conflict
from projects.idempotency import run_once, run_once_ever
from thyma_web.api.auth import caller_of

Receipt = TypeVar("Receipt")

_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


def once(request: HttpRequest, kind: type[Receipt], act: Callable[[], Receipt]) -> Receipt:
    """Run a write, or return the receipt of its first attempt. Receipts hold no memory text."""
    key = request.headers.get("Idempotency-Key")
    if not key:
        return act()
    adapter = _adapter(kind)
    asked = f"{request.method} {request.get_full_path()} ".encode() + request.body
    stored = run_once(
        caller_of(request), key, asked, lambda: adapter.dump_python(act(), mode="json")
    )
    return cast(Receipt, adapter.validate_python(stored))


def unless_written(
    actor: Actor, write_id: str | None, kind: type[Receipt], act: Callable[[], Receipt]
) -> Receipt:
    """Run a write, or reject it if this write_id was ever used before."""
    if not write_id:
        return act()
    adapter = _adapter(kind)
    stored, is_first = run_once_ever(
        actor.project,
        write_id,
        lambda: adapter.dump_python(act(), mode="json"),
        end_user=actor.end_user,
    )
    if not is_first:
        raise Conflict(
            "That write_id was stored before. Nothing was added.", code="already_written"
        )
    return cast(Receipt, adapter.validate_python(stored))


def do_once(request: HttpRequest, act: Callable[[], None]) -> None:
    """`once`, for a write that returns nothing."""

    def act_and_confirm() -> bool:
        act()
        return True

    once(request, bool, act_and_confirm)
