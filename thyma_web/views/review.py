"""The review queue, and dismissing an agent's notices."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from django.http import HttpRequest, HttpResponse
from django.utils.html import escape
from django.utils.safestring import SafeString
from django.views.decorators.http import require_POST, require_safe
from pydantic import ValidationError

from agents.access import access_agent
from memories.experience.models import CORRECTION
from memories.experience.protection import is_irreplaceable
from memories.models import Finding, Memory, NoticeKind, Problem
from memories.upkeep import compacting, compaction_notices, review, stale
from memories.upkeep.plan_format import Decision, PlanStep, Rewrite
from memories.upkeep.planning import Proposal
from projects.access import Actor
from projects.errors import Invalid
from thyma.shared.text.display import counted, printable
from thyma_web.operations import jobs
from thyma_web.views.alert import Alert
from thyma_web.views.base import page_of, project_page, project_url, render_page, success_response
from thyma_web.views.stale import StaleCard
from thyma_web.views.toasts import name_memories
from thyma_web.workflows import compaction

_KEPT = "kept"
_DISPUTED = "disputed"
_STALE = "stale"
_TABS = {
    _DISPUTED: "Disputed",
    _STALE: "Stale",
    Problem.CONFLICT: "Conflicts",
    Problem.DUPLICATE: "Duplicates",
    Problem.OUTDATED: "Outdated",
    Problem.RECURRING: "Recurring",
    Problem.UNCONFIRMED: "Unconfirmed",
    _KEPT: "Kept",
}
_CARDS_PER_PAGE = 15
_NOTICES_ON_HOME_PAGE = 5


@dataclass(frozen=True)
class Card:
    proposal: Proposal
    finding: Finding | None = None

    @property
    def key(self) -> str:
        """For element IDs, by which a half-typed rewrite finds its card after a refresh."""
        return "-".join(sorted(memory.public_id for memory in self.proposal.memories[:2]))

    @property
    def tab(self) -> str:
        return _TABS[self.proposal.problem]

    @property
    def sides(self) -> list[tuple[Memory, SafeString]]:
        """Each memory with its text, where the words that the other lacks are marked."""
        memories = self.proposal.memories
        return [
            (memory, _mark_unique_words(memory.text, other.text))
            for memory, other in zip(memories, reversed(memories), strict=True)
        ]

    @property
    def has_correction(self) -> bool:
        """A user's correction is the survivor, and nothing may take its place."""
        return any(map(is_irreplaceable, self.proposal.memories))

    @property
    def are_corrections(self) -> bool:
        """Then a person chooses between them."""
        return all(memory.source == CORRECTION for memory in self.proposal.memories)

    @property
    def choices(self) -> list[Memory]:
        """The memories that may be kept in place of the other."""
        if self.has_correction and not self.are_corrections:
            return [each for each in self.proposal.memories if each == self.proposal.survivor]
        return self.proposal.memories

    @property
    def draft(self) -> Memory | None:
        """The memory whose text prefills the rewrite form."""
        if self.proposal.problem is Problem.RECURRING:
            return None
        return self.proposal.survivor or self.proposal.memories[0]


def _mark_unique_words(text: str, other: str) -> SafeString:
    common = set(re.findall(r"\w+", other.casefold()))
    html = "".join(
        f"<mark>{part}</mark>" if position % 2 and part.casefold() not in common else escape(part)
        for position, part in enumerate(re.split(r"(\w+)", printable(text)))
    )
    return SafeString(html.replace("</mark> <mark>", " "))


@require_safe
@project_page
def queue(request: HttpRequest, actor: Actor) -> HttpResponse:
    agent = access_agent(actor, name) if (name := request.GET.get("agent")) else None
    counts = review.open_counts(actor, agent)
    disputed = review.disputed(actor, agent)
    stale_memories = stale.to_review(actor, agent)
    counts |= {_DISPUTED: disputed.count(), _STALE: stale_memories.count()}
    shown = request.GET.get("show", "")
    if shown not in _TABS:
        shown = next(filter(counts.get, _TABS), Problem.CONFLICT)
    cards: Sequence[Card | StaleCard | Memory]
    if shown == _DISPUTED:
        cards = page = page_of(request, disputed, _CARDS_PER_PAGE)
    elif shown == _STALE:
        page = page_of(request, stale_memories, _CARDS_PER_PAGE)
        cards = [StaleCard.of(actor, memory) for memory in page]
    elif shown in (Problem.OUTDATED, Problem.RECURRING):
        proposals = review.single_proposals(actor, agent, Problem(shown))
        page = page_of(request, proposals, _CARDS_PER_PAGE)
        cards = [Card(proposal) for proposal in page]
    else:
        is_kept = shown == _KEPT
        found = (
            review.kept(actor, agent)
            if is_kept
            else review.open_pairs(actor, agent, Problem(shown))
        )
        page = page_of(request, found, _CARDS_PER_PAGE)
        cards = [Card(review.proposal_of(finding), finding) for finding in page]
    return render_page(
        request,
        actor,
        "upkeep/review.html",
        chosen=agent,
        shown=shown,
        tabs=[
            (str(name), label, counts.get(name))
            for name, label in _TABS.items()
            # Only a project that was upgraded has any.
            if name != Problem.UNCONFIRMED or name in (shown, *counts)
        ],
        page=page,
        cards=cards,
    )


def _step(request: HttpRequest, action: Decision) -> PlanStep:
    """A memory is posted as ID:VERSION:TIMES_WRITTEN, as the page showed it."""
    form = request.POST
    when, text = (form.get(name, "").replace("\r\n", "\n").strip() for name in ("when", "text"))
    into = Rewrite(when=when, then=text) if when else Rewrite(text=text)
    try:
        return PlanStep.model_validate(
            {
                "problem": form.get("problem"),
                "action": action,
                "survivor": form.get("survivor"),
                "into": into if action is Decision.REWRITE else None,
                "memories": [
                    dict(zip(("id", "version", "times_written"), each.split(":"), strict=False))
                    for each in form.getlist("memory")
                ],
            }
        )
    except ValidationError:
        raise Invalid("The form is incomplete. Reload the page and try again.") from None


@require_POST
@project_page
def decide(request: HttpRequest, actor: Actor, action: Decision) -> HttpResponse:
    step = _step(request, action)
    outcome = compacting.decide(actor, step)
    if action is Decision.KEEP:
        kept = name_memories(actor, [each.id for each in step.memories])
        message = f"Kept {kept}. It will not come up again unless the words change."
    elif action is Decision.DELETE:
        message = f"Moved {name_memories(actor, outcome.deleted)} to the trash."
    else:
        message = f"Replaced {name_memories(actor, list(outcome.replaced))}."
    return success_response(request, message, undo=outcome.change)


@require_POST
@project_page
def reopen(request: HttpRequest, actor: Actor, finding: int) -> HttpResponse:
    count = review.reopen(actor, finding)
    together = f"Reopened the {count:,} episodes that were kept together."
    return success_response(request, together if count > 1 else "It is back in the queue.")


@require_POST
@project_page
def dismiss(request: HttpRequest, actor: Actor, agent: str) -> HttpResponse:
    compaction.dismiss(actor, agent)
    return success_response(
        request, "The notice is dismissed until the store has grown by a quarter."
    )


def alerts(actor: Actor) -> Iterator[Alert]:
    for warning in jobs.warnings():
        yield Alert(warning, project_url(actor, "upkeep"), "See jobs")
    if count := review.disputed(actor).count():
        text = f"{counted(count, 'disputed memory', 'disputed memories')} to check."
        yield Alert(text, f"{project_url(actor, 'review')}?show={_DISPUTED}", "Review")
    if count := stale.to_review(actor, None).count():
        text = f"{counted(count, 'stale memory', 'stale memories')}: the code has moved on."
        yield Alert(text, f"{project_url(actor, 'review')}?show={_STALE}", "Review")
    counts, may_be_more = review.quick_counts(actor)
    nouns = {each: f"likely {each}" for each in Problem}
    nouns[Problem.UNCONFIRMED] = "unconfirmed correction"
    if found := [counted(counts[each], noun) for each, noun in nouns.items() if each in counts]:
        prefix = "At least " if may_be_more else ""
        text = f"{prefix}{' and '.join(found)} to decide on."
        yield Alert(text, project_url(actor, "review"), "Review")
    full = [
        each for each in compaction_notices.notices_for(actor) if each.kind != NoticeKind.CONFLICTS
    ]
    for notice in full[:_NOTICES_ON_HOME_PAGE]:
        page = project_url(actor, "agent", notice.agent.name)
        yield Alert(
            f"{notice.agent}: {compaction_notices.headline(notice.kind, notice.count)}",
            page,
            "Open",
        )
