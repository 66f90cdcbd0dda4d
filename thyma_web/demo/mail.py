"""The demo's messages and requests, sent through the real write functions."""

from collections.abc import Iterator
from functools import partial

from agents.files import FileReport, Sizes, Usage
from agents.sessions import close_session
from inbox import reading, requests
from inbox.access import access_inbox
from inbox.sending import ask, reply, send
from memories.writes.tidy import Entry, move_entries
from projects.access import Actor
from thyma_web.demo.events import Event
from thyma_web.demo.history import as_agent
from thyma_web.workflows.tidying import report_file

_INDEX = "/home/ci/.claude/projects/-home-ci-shop/memory/MEMORY.md"
_RULE = """\
- Before tagging a release, go through these in order:
  - the changelog names every migration, with its expected duration
  - staging has run the release candidate for an hour
  - no feature flag was added without a default
  - the previous image is still in the registry, for a rollback
  - support has the list of changes that customers will notice"""


def events(owner: Actor) -> Iterator[Event]:
    yield Event(146, partial(_hand_over, owner))
    yield Event(
        29, partial(send, owner, "impl_api", "Find the rule we saved about scheduler merges.")
    )
    yield Event(9, partial(_ask_to_tidy, owner))
    yield Event(4, partial(_ask_to_compact, owner))
    yield Event(1.2, partial(_ask_through_coordinator, owner))
    yield Event(0.2, partial(_ask_owner, owner))


def _hand_over(owner: Actor) -> None:
    planner, impl_api = as_agent(owner, "planner"), as_agent(owner, "impl_api")
    handover = send(planner, "impl_api", "Gift cards are planned. Start with the endpoints.")
    reply(impl_api, handover.message_id, "On it. Codes will be stored hashed.")
    _read(planner)


def _ask_to_tidy(owner: Actor) -> None:
    release = as_agent(owner, "release-bot")
    send(owner, "release-bot", "Move your long memory entries into Thyma memories.")
    _read(release)
    _tidy(release)
    close_session(release, "release-bot", "Tidied MEMORY.md")
    _read(owner)


def _ask_to_compact(owner: Actor) -> None:
    release = as_agent(owner, "release-bot")
    declined = ask(owner, "release-bot", "compact")
    _read(release)
    requests.decline_request(release, declined.message_id, "A release is under way. Ask me after.")
    _read(owner)


def _ask_through_coordinator(owner: Actor) -> None:
    send(owner, "coordinator", "Ask impl_api to tidy its memory file with Thyma memory pointers.")
    _read(as_agent(owner, "impl_api"))


def _ask_owner(owner: Actor) -> None:
    question = "Two of this month's invoices have no VAT number. Send them anyway, or hold them?"
    send(as_agent(owner, "billing-agent"), f"@{owner.user}", question)


def _tidy(actor: Actor) -> None:
    def sizes(lines: int, size: int) -> Sizes:
        limit = Usage(tool="claude-code", unit="lines", used=lines, maximum=200)
        return Sizes(bytes=size, lines=lines, limits=[limit])

    when = "Before tagging a release"
    entry = Entry(line=31, title="Release checklist", when=when, text=_RULE, original=_RULE)
    moved = move_entries(actor, "release-bot", [entry], path=_INDEX, fingerprint="1" * 64)
    ids = [memory_id for memory_id in moved.ids if memory_id]
    report = FileReport(
        **dict(sizes(157, 14_020)),
        machine="build-box",
        path=_INDEX,
        pointers=dict.fromkeys(ids, entry.line),
        event="tidy",
        before=sizes(162, 14_310),
        memory_ids=ids,
    )
    report_file(actor, report)


def _read(actor: Actor) -> None:
    inbox = access_inbox(actor)
    reading.mark_read(inbox, [each.public_id for each in reading.collect(inbox).messages])
