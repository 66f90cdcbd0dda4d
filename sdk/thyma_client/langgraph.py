"""A LangGraph store. Each item is a note, so briefings and the dashboard show it too."""

import asyncio
import hashlib
import json
import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import timedelta
from itertools import islice
from typing import Any
from urllib.parse import unquote

from langgraph.runtime import Runtime, get_runtime
from langgraph.store.base import (
    BaseStore,
    GetOp,
    ListNamespacesOp,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
)
from langgraph.store.memory import InMemoryStore

from thyma_client.clients import Thyma
from thyma_client.end_users import UserId, resolve_user_id
from thyma_client.errors import ConfigurationError, Conflict, Invalid
from thyma_client.results import Changed, Match, Memory

logger = logging.getLogger("thyma_client")

Namespace = tuple[str, ...]

PAGE = 200
MAX_MATCHES = 1000
PUT_ATTEMPTS = 10


class ThymaStore(BaseStore):
    """Whatever their namespace, the items belong to `user_id`, and no other user reaches them."""

    supports_ttl = True

    def __init__(self, memory: Thyma, *, user_id: UserId[Runtime[Any]]) -> None:
        if not isinstance(memory, Thyma):
            raise ConfigurationError("Give the store a Thyma. It serves async graphs too.")
        self._memory = memory
        self._user_id = user_id

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        items = _Items(self._memory, resolve_user_id(self._user_id, _runtime))
        return [items.run(op) for op in ops]

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.to_thread(self.batch, ops)


def _runtime() -> Runtime[Any]:
    try:
        return get_runtime()
    except RuntimeError:
        raise ConfigurationError(
            "This store takes its user_id from a running graph. Outside one, make a store with "
            'user_id="…".'
        ) from None


class _Items:
    """One end user's items. A note's title is the item's path, and its tags are for look-up."""

    def __init__(self, memory: Thyma, user_id: str | None) -> None:
        self._memory = memory
        self._user_id = user_id

    def run(self, op: Op) -> Result:
        match op:
            case GetOp():
                return next(map(_item, self._tagged(_key_tag(op.namespace, op.key))), None)
            case PutOp(value=None):
                self._delete(list(self._tagged(_key_tag(op.namespace, op.key))))
                return None
            case PutOp():
                self._put(op)
                return None
            case SearchOp():
                return self._search(op)
            case ListNamespacesOp():
                return _in_memory(map(_item, self._tagged(_prefix_tag(())))).batch([op])[0]

    def _tagged(self, tag: str) -> Iterator[Memory]:
        offset = 0
        while page := self._memory.memories(
            user_id=self._user_id, agent=self._memory.agent, tag=tag, limit=PAGE, offset=offset
        ):
            yield from page
            offset += len(page)
            if offset >= page.count:
                return

    def _search(self, op: SearchOp) -> list[SearchItem]:
        tag, end = _prefix_tag(op.namespace_prefix), op.offset + op.limit
        found: Iterable[Memory] = self._tagged(tag)
        if op.query and op.query.strip() and end:
            found = self._memory.recall(
                op.query,
                user_id=self._user_id,
                only_user=self._user_id is not None,
                own=True,
                tag=tag,
                limit=MAX_MATCHES if op.filter else min(end, MAX_MATCHES),
            )
        items = (item for item in map(_item, found) if _passes(item, op.filter))
        return list(islice(items, op.offset, end))

    def _put(self, op: PutOp) -> None:
        for _ in range(PUT_ATTEMPTS - 1):
            # Another put or a delete may come between the read and the edit.
            with suppress(Conflict):
                return self._write(op)
        return self._write(op)

    def _write(self, op: PutOp) -> None:
        text = _text(op.value or {})
        life = None if op.ttl is None else timedelta(minutes=op.ttl)
        if old := next(self._tagged(_key_tag(op.namespace, op.key)), None):
            saved = self._memory.edit(
                old.id, version=old.version, user_id=self._user_id, text=text, expires_at=life
            )
        else:
            saved = self._create(op.namespace, op.key, text, life)
        if saved.redacted:
            logger.warning("Redacted from %s: %s", saved.id, ", ".join(saved.redacted))

    def _create(self, namespace: Namespace, key: str, text: str, life: timedelta | None) -> Changed:
        title, tag = _title(namespace, key), _key_tag(namespace, key)
        tags = [tag, *(_prefix_tag(namespace[:end]) for end in range(len(namespace) + 1))]
        saved = self._memory.note(title, text, tags=tags, user_id=self._user_id, expires_at=life)
        if saved.title != title:
            self._delete([saved])
            raise Invalid("The key or namespace looks like a secret. Use another.", "invalid")
        # Two first puts at once make two notes. Both then keep the newer one.
        self._delete(list(self._tagged(tag))[1:])
        return saved

    def _delete(self, notes: Iterable[Memory]) -> None:
        for note in notes:
            try:
                self._memory.delete(note.id, user_id=self._user_id)
            except Conflict as conflict:
                if conflict.code != "in_trash":
                    raise


def _digest(*parts: object) -> str:
    # Tags are short and ignore case, while namespaces and keys are neither.
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:24]


def _prefix_tag(prefix: Namespace) -> str:
    return f"langgraph-in-{_digest(prefix)}"


def _key_tag(namespace: Namespace, key: str) -> str:
    return f"langgraph-at-{_digest(namespace, key)}"


def _title(namespace: Namespace, key: str) -> str:
    def escape(character: str) -> str:
        # A title's white space is collapsed.
        is_plain = character.isprintable() and character not in " %/"
        return character if is_plain else "%" + character.encode().hex("%")

    return "/".join("".join(map(escape, label)) for label in (*namespace, key))


def _text(value: Mapping[str, Any]) -> str:
    """JSON, except that `{"text": …}` is saved as that text, which reads better in a briefing."""
    text = value.get("text")
    is_prose = isinstance(text, str) and "\0" not in text and any(map(str.isalnum, text))
    if is_prose and _value(value["text"]) == value:
        return str(text)
    return json.dumps(dict(value), ensure_ascii=False)


def _value(text: str) -> dict[str, Any]:
    with suppress(ValueError):
        if text.startswith("{"):
            return dict(json.loads(text))
    return {"text": text}


def _item(note: Memory) -> SearchItem:
    *namespace, key = map(unquote, (note.title or "").split("/"))
    score = note.score if isinstance(note, Match) else None
    return SearchItem(
        tuple(namespace), key, _value(note.text), note.created_at, note.updated_at, score
    )


def _in_memory(items: Iterable[SearchItem]) -> InMemoryStore:
    """LangGraph's own store evaluates filters and wildcards, so they mean the same here."""
    store = InMemoryStore()
    store.batch([PutOp(item.namespace, item.key, item.value) for item in items])
    return store


def _passes(item: SearchItem, filter: dict[str, Any] | None) -> bool:
    return not filter or bool(_in_memory([item]).search((), filter=filter))
