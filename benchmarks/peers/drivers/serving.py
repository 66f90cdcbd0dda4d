"""Runs in a peer's process: reads commands as JSON Lines, times them and writes the results."""

import json
import os
import sys
from collections.abc import Callable
from typing import Any, Protocol

from benchmarks.timing import throughput, timed


class Store(Protocol):
    def add(self, texts: list[str]) -> None: ...

    def search(self, query: str, limit: int) -> list[str]: ...


def serve(store: Store) -> None:
    def search(query: str) -> list[str]:
        return store.search(query, 5)

    commands: dict[str, Callable[..., Any]] = {
        "add": store.add,
        "search": store.search,
        "time searches": lambda *given: timed(search, *given),
        "time writes": lambda *given: timed(lambda text: store.add([text]), *given),
        "throughput": lambda *given: throughput(search, *given),
    }
    # Whatever the peer prints must stay out of the replies.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        print(json.dumps(commands[name](*arguments)), file=replies, flush=True)
