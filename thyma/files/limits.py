"""How much of a memory file each coding tool loads, in that tool's own unit."""

import re
import tomllib
from bisect import bisect_right
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Literal

from thyma.client.project_file import repository_root
from thyma.files.discovery import codex_home, folders_down_to, is_memory_file, names_of
from thyma.files.document import Document
from thyma.files.textfile import Encoding
from thyma.repository.git import git
from thyma.shared.text.limits import FILE_NEARLY_FULL, KIB

Unit = Literal["lines", "characters", "bytes"]
TOOLS = ("claude-code", "codex", "copilot", "cursor", "gemini", "opencode", "antigravity", "muse")

_CODEX_NAMES = ("AGENTS.override.md", "AGENTS.md")
# A tool loads other memory files whole, or not at all.
_NAMES_CUT_BY = {
    "claude-code": ("MEMORY.md",),
    "codex": _CODEX_NAMES,
    "antigravity": ("GEMINI.md", "AGENTS.md"),
}
_INCLUDE = re.compile(r"@\[[^\]\n]{0,200}+\]\(([^)\n]{1,500}+)\)")


@dataclass(frozen=True)
class OtherFile:
    """Another file that counts towards the same limit."""

    path: Path
    size: int


@dataclass(frozen=True)
class Limit:
    tool: str
    unit: Unit
    maximum: int
    before: tuple[OtherFile, ...] = ()
    after: tuple[OtherFile, ...] = ()
    # If the tool expands `@[label](path)`, the folder that those paths are relative to.
    includes_from: Path | None = None
    # Whether the tool drops front matter and comments, and trims the rest, before it measures.
    skips_markup: bool = False

    @property
    def shared(self) -> int:
        return sum(other.size for other in (*self.before, *self.after))

    @property
    def target(self) -> int:
        """The size that `tidy` aims for.

        The file keeps an equal share, however large the others.
        """
        comfortable = int(self.maximum * FILE_NEARLY_FULL)
        files = 1 + len(self.before) + len(self.after)
        return max(comfortable - self.shared, comfortable // files)

    def size(self, line: str, encoding: Encoding) -> int:
        if self.unit == "lines":
            return 1
        if self.unit == "characters":  # As JavaScript counts them: an emoji is two.
            return len(line.encode("utf-16-le", "surrogatepass")) // 2
        size = len(encoding.encode(line))
        if self.includes_from and "@[" in line:
            size += sum(_size_of(self.includes_from / name) for name in _INCLUDE.findall(line))
        return size

    def running_sizes(self, document: Document) -> list[int]:
        """Item n is the size of the file's first n lines."""
        encoding = document.file.encoding
        free = _never_counted(document) if self.skips_markup else set()
        sizes = (
            0 if number in free else self.size(line, encoding)
            for number, line in enumerate(document.lines)
        )
        return list(accumulate(sizes, initial=len(encoding.bom) if self.unit == "bytes" else 0))


@dataclass(frozen=True)
class Gauge:
    limit: Limit
    own: int
    # The index of the first line that is not loaded whole.
    cut: int | None

    @property
    def used(self) -> int:
        return self.own + self.limit.shared

    @property
    def fullness(self) -> float:
        return self.used / self.limit.maximum


def _never_counted(document: Document) -> set[int]:
    markup = document.markup_lines()
    kept = [n for n, line in enumerate(document.lines) if n not in markup and line.strip()]
    first, last = (kept[0], kept[-1]) if kept else (0, -1)
    return markup | {*range(first), *range(last + 1, len(document.lines))}


def gauge(document: Document, limit: Limit) -> Gauge:
    sizes = limit.running_sizes(document)
    room = limit.maximum - sum(other.size for other in limit.before)
    cut = max(bisect_right(sizes, room) - 1, 0) if sizes[-1] > room else None
    return Gauge(limit, sizes[-1], cut)


def limits_of(path: Path, tool: str | None = None) -> list[Limit]:
    """The limits of `tool`, or else of the tools that the file's names are meant for."""
    limits: dict[tuple[str, Unit], Limit] = {}
    for name in names_of(path):
        for limit in _limits_by_name(name, tool or _usual_tool(name)):
            limits.setdefault((limit.tool, limit.unit), limit)
    return list(limits.values())


def codex_override(path: Path) -> Path | None:
    override = path.with_name(_CODEX_NAMES[0])
    return override if path.name == "AGENTS.md" and _size_of(override) else None


def _usual_tool(path: Path) -> str | None:
    if path.name == "MEMORY.md":
        elsewhere = re.search(r"/(\.agents/memory|muse/memory|\.gemini)/", path.as_posix())
        return None if elsewhere else "claude-code"
    if path.name in _CODEX_NAMES:
        return "codex"
    return "antigravity" if path.name == "GEMINI.md" else None


def _limits_by_name(path: Path, tool: str | None) -> list[Limit]:
    # A file under a name that no tool knows may be a draft of any of them.
    if is_memory_file(path) and path.name not in _NAMES_CUT_BY.get(tool or "", ()):
        return []
    if tool == "claude-code":
        return [
            Limit(tool, "lines", 200, skips_markup=True),
            Limit(tool, "characters", 25_000, skips_markup=True),
        ]
    if tool == "antigravity":
        return [Limit(tool, "bytes", 24_000, includes_from=path.parent)]
    # Codex loads the user's own file whole, and outside the limit.
    return [_codex_limit(path)] if tool == "codex" and path.parent != codex_home() else []


def _codex_limit(path: Path) -> Limit:
    """Codex joins one file per folder, from the root down to where it runs."""
    folders = folders_down_to(path.parent)
    above, below = _chain(folders[:-1]), _heaviest_chain_below(path.parent)
    return Limit("codex", "bytes", codex_maximum(folders), above, below)


def codex_maximum(folders: list[Path]) -> int:
    """The limit on Codex's instructions, given the folders from the root down to where it runs."""
    for folder in (*(each / ".codex" for each in reversed(folders)), codex_home()):
        try:
            value = tomllib.loads((folder / "config.toml").read_text("utf-8-sig"))
        except (OSError, ValueError):
            continue
        maximum = value.get("project_doc_max_bytes")
        if isinstance(maximum, int) and maximum > 0:
            return maximum
    return 32 * KIB


def _heaviest_chain_below(folder: Path) -> tuple[OtherFile, ...]:
    if repository_root(folder) is None:
        return ()
    patterns = [f"*/{name}" for name in _CODEX_NAMES]
    listed = git(folder, "ls-files", "-zco", "--exclude-standard", "--", *patterns)
    chains = [
        _chain([folder / parent for parent in reversed(Path(name).parents[:-1])])
        for name in listed.split("\0")
        if name
    ]
    return max(chains, key=lambda chain: sum(other.size for other in chain), default=())


def _chain(folders: list[Path]) -> tuple[OtherFile, ...]:
    chain = []
    for folder in folders:
        candidates = (OtherFile(folder / name, _size_of(folder / name)) for name in _CODEX_NAMES)
        if loaded := next((other for other in candidates if other.size), None):
            chain.append(loaded)
    return tuple(chain)


def _size_of(path: Path) -> int:
    try:
        return path.stat().st_size if path.is_file() else 0
    except OSError:
        return 0
