"""A value that is built from files, and kept until they change."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Generic, TypeVar

from thyma.client.records import stamp_of

Value = TypeVar("Value")


class FileCache(Generic[Value]):
    def __init__(self, build: Callable[[], Value]) -> None:
        self._build = build
        self._lock = threading.Lock()
        self._built: tuple[object, Value] | None = None

    def get(self, *paths: Path) -> Value:
        with self._lock:
            stamps = list(map(stamp_of, paths))
            if self._built is None or self._built[0] != stamps:
                self._built = stamps, self._build()
            return self._built[1]
