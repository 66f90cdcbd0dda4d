"""The memories of a local copy that have paths, indexed by those paths."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from thyma.offline.copy import Feed
from thyma.offline.file_cache import FileCache
from thyma.shared.globs import GlobIndex, Specificity, precedence
from thyma.shared.json_type import Json


class PathIndex:
    def __init__(self, lines: Iterable[bytes]) -> None:
        self._memories: list[Json] = []
        for line in lines:
            if b'"paths": [' in line:
                with suppress(ValueError):
                    self._memories.append(json.loads(line))
        self._globs = GlobIndex(enumerate(map(_paths_of, self._memories)))

    def __bool__(self) -> bool:
        return bool(self._memories)

    def matching(self, files: Sequence[str]) -> list[tuple[Specificity, Json]]:
        found = self._globs.matching(*files)
        return [(specificity, self._memories[at]) for at, specificity in found.items()]


_INDEXES: dict[Path, FileCache[PathIndex]] = {}


def path_index_of(feed: Feed) -> PathIndex:
    cache = _INDEXES.setdefault(feed.path, FileCache(lambda: PathIndex(feed.lines())))
    return cache.get(feed.path)


def most_specific_first(indexes: Iterable[PathIndex], files: Sequence[str]) -> list[Json]:
    found = [each for index in indexes for each in index.matching(files)]
    found.sort(key=lambda each: (each[0], _precedence_of(each[1])), reverse=True)
    return [memory for _, memory in found]


def _paths_of(memory: Json) -> list[str]:
    return [*memory["paths"], *(memory.get("checkout") or {}).get("former_paths", ())]


def _precedence_of(memory: Json) -> tuple[bool, bool, float]:
    updated_at = datetime.fromisoformat(memory["updated_at"])
    return precedence(memory["type"], bool(memory.get("loaded_with")), updated_at)
