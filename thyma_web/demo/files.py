"""The demo's memory files: one nearly full, one truncated, and one with no limit."""

from collections.abc import Iterator
from functools import partial

from agents.files import FileReport, Sizes, Unloaded, Usage
from agents.sessions import close_session
from memories.writes.file_reports import report_file
from memories.writes.tidy import Entry, move_entries
from projects.access import Actor
from thyma_web.demo.events import Event
from thyma_web.demo.history import as_agent

_WORKTREE = "/home/dev/shop"
_INDEX = "/home/dev/.claude/projects/-home-dev-shop/memory/MEMORY.md"
_RULE = """\
- Before merging scheduler changes, run the tests under the race detector with
  `go test -race -count=20 ./scheduler/...`. The plain suite passed twice while
  two workers shared one lease, and only the detector caught it."""
_LOST = (
    "- Credit notes take the next number of the invoice series",
    "- Dunning emails go out on the 3rd, 10th and 21st day",
    "- Correction: round VAT per line, not per invoice",
)


def events(owner: Actor) -> Iterator[Event]:
    yield Event(51, partial(_nearly_full, owner))
    yield Event(22, partial(_unlimited, owner))
    yield Event(5, partial(_truncated, owner))


def _unlimited(owner: Actor) -> None:
    rules = f"{_WORKTREE}/.cursor/rules/checkout.mdc"
    unlimited = FileReport(
        agent="storefront",
        machine="laptop",
        worktree=_WORKTREE,
        path=rules,
        bytes=2140,
        lines=48,
    )
    report_file(owner, unlimited)


def _nearly_full(owner: Actor) -> None:
    path, when = f"{_WORKTREE}/AGENTS.md", "Before merging scheduler changes"
    entry = Entry(line=14, title="Race-detector tests", when=when, text=_RULE, original=_RULE)
    tidier = as_agent(owner, "impl_api")
    moved = move_entries(tidier, "impl_api", [entry], path=path, fingerprint="0" * 64)
    ids = [memory_id for memory_id in moved.ids if memory_id]
    nearly_full = FileReport(
        agent="impl_api",
        machine="build-box",
        worktree=_WORKTREE,
        path=path,
        tracked=True,
        bytes=28_510,
        lines=402,
        limits=[Usage(tool="codex", unit="bytes", used=28_510, maximum=32_768)],
        pointers=dict.fromkeys(ids, entry.line),
        event="tidy",
        before=Sizes(bytes=31_960, lines=455),
        memory_ids=ids,
    )
    report_file(owner, nearly_full)
    close_session(tidier, "impl_api", "Tidied AGENTS.md")


def _truncated(owner: Actor) -> None:
    tool = "claude-code"
    truncated = FileReport(
        agent="billing-agent",
        machine="laptop",
        path=_INDEX,
        bytes=17_480,
        lines=203,
        limits=[
            Usage(tool=tool, unit="lines", used=203, maximum=200),
            Usage(tool=tool, unit="characters", used=17_480, maximum=25_000),
        ],
        unloaded=[
            Unloaded(path=_INDEX, line=line, excerpt=text, tool=tool)
            for line, text in enumerate(_LOST, 201)
        ],
    )
    report_file(owner, truncated)
