"""The demo's messages and requests, sent through the real write functions and backdated."""

from datetime import timedelta

from django.db.models import F

from agents.files import FileReport, Sizes, Usage
from inbox import reading, requests
from inbox.access import access_inbox
from inbox.models import Mailbox, Message, Request
from inbox.sending import ask, reply, send
from memories.writes.tidy import Entry, move_entries
from projects.access import Actor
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


def add_messages(owner: Actor) -> None:
    planner, impl_api, billing, release = (
        as_agent(owner, name) for name in ("planner", "impl_api", "billing-agent", "release-bot")
    )
    handover = send(planner, "impl_api", "Gift cards are planned. Start with the endpoints.")
    reply(impl_api, handover.message_id, "On it. Codes will be stored hashed.")
    _read(planner)
    send(owner, "impl_api", "Find the rule we saved about scheduler merges.")
    _backdate(owner, hours=20)

    send(owner, "release-bot", "Move your long memory entries into Thyma memories.")
    _read(release)
    _tidy(release)
    _read(owner)
    _backdate(owner, hours=5)

    declined = ask(owner, "release-bot", "compact")
    _read(release)
    requests.decline_request(release, declined.message_id, "A release is under way. Ask me after.")
    _read(owner)
    _backdate(owner, hours=3)

    send(owner, "coordinator", "Ask impl_api to tidy its memory file with Thyma memory pointers.")
    _read(impl_api)
    _backdate(owner, hours=1)

    question = "Two of this month's invoices have no VAT number. Send them anyway, or hold them?"
    send(billing, f"@{owner.user}", question)
    _backdate(owner, hours=0.2)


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


def _backdate(owner: Actor, *, hours: float) -> None:
    """Make all the mail so far that much older."""

    def earlier(moments: str) -> dict[str, object]:
        return {name: F(name) - timedelta(hours=hours) for name in moments.split()}

    project = owner.project
    Mailbox.objects.filter(project=project).update(**earlier("used_at"))
    sent = Message.objects.filter(thread__project=project)
    sent.update(**earlier("created_at delivered_at read_at"))
    asked = Request.objects.filter(agent__project=project)
    asked.update(**earlier("created_at seen_at closed_at"))
