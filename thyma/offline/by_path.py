"""The memories of a local copy that have paths, indexed by those paths."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from thyma.offline.copy import Feed
from thyma.offline.file_cache import FileCache
from thyma.shared.globs import GlobIndex, Specificity
from thyma.shared.json_type import Json
from thyma.shared.text.prompt_block import is_rule


class PathIndex:
    def __init__(self, lines: Iterable[bytes]) -> None:
        self._memories: list[Json] = []
        for line in lines:
            if b'"paths": [' in line:
                with suppress(ValueError):
                    self._memories.append(json.loads(line))
        self._globs = GlobIndex(enumerate(memory["paths"] for memory in self._memories))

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
    found.sort(key=lambda each: (each[0], is_rule(each[1]["type"]), each[1]["updated_at"]))
    return [memory for _, memory in reversed(found)]
