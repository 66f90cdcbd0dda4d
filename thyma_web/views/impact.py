"""Impact: what Thyma did and cost, for the project or one agent, and the memories behind it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from memories.impact.briefings import BYTES_PER_TOKEN
from memories.impact.lists import Listed, MemoryList
from memories.impact.period import DEFAULT_SINCE, period_of
from memories.impact.report import Report, WarningRow
from memories.models.serving import LOG_RETENTION, Route
from projects.access import Actor
from projects.errors import NotFound
from thyma.shared.text.feedback import Verdict
from thyma_web.views.base import PAGE_SIZE, page_of, project_page, project_url, render_page
from thyma_web.views.chart import Chart, Series, stacked_bars

_PERIODS = {"7d": "7 days", DEFAULT_SINCE: "14 days", "30d": "30 days", "90d": "90 days"}
_ROWS_SHOWN = 5
_QUICKLY_COUNTED = 1000
_WARNINGS_SHOWN = 8
_MAX_LISTED = 10**9
_BRIEFINGS = [
    Series("served", "series-1", "with memories", "with memories"),
    Series("empty", "series-none", "with nothing to add", "with nothing to add"),
]
_TOKENS = [
    Series("task", "series-1", "for tasks", "for tasks"),
    Series("file", "series-2", "at files", "at files"),
    Series("error", "series-3", "at errors", "at errors"),
    Series("warning", "series-5", "in warnings", "in warnings"),
    Series("lookup", "series-4", "in look-ups", "in look-ups"),
]
_TOKEN_SERIES: dict[str, str] = {
    Route.FILE: "file",
    Route.ERROR: "error",
    Route.WARNING: "warning",
    Route.RECALL: "lookup",
    Route.OPEN: "lookup",
}
# Each list's title, and what its `times` counts.
_LISTS = {
    "most_used": ("Most used", "Served"),
    "crossed": ("Lessons that crossed", "Served"),
    "crossed_people": ("Lessons that reached another person", "Served"),
    "never_used": ("Never used", ""),
    "not_recurred": ("Failures that did not recur", ""),
    "recurred": ("Failures that recurred", ""),
    "helped": ("Called helpful", "Said"),
    "irrelevant": ("Called irrelevant", "Said"),
    "wrong": ("Called wrong", "Said"),
    "disputed": ("Disputed", ""),
    "stale": ("Stale", ""),
}
# These describe the store as it is now.
_OF_TODAY = ("never_used", "disputed", "stale")
_ON_CARDS = ("crossed", "most_used", "never_used")
_ONLY_COUNTED = ("helped", "irrelevant", "wrong", "disputed", "stale", "recurred")


@dataclass(frozen=True)
class Figure:
    """A list of memories as the page shows it. It queries only what the template uses."""

    report: Report
    name: str
    url: str

    @property
    def memories(self) -> MemoryList:
        return self.report.memories(self.name)

    @property
    def title(self) -> str:
        return _LISTS[self.name][0]

    @property
    def verb(self) -> str:
        return _LISTS[self.name][1]

    @property
    def is_of_period(self) -> bool:
        return self.name not in _OF_TODAY

    @property
    def total(self) -> int:
        """For feedback, how often it was given."""
        if self.name in list(Verdict):
            return self.report.feedback[Verdict(self.name)].total()
        return self.memories.count

    @property
    def quick_count(self) -> str:
        """To count all that were never used, every memory would have to be looked up in the log."""
        if self.name != "never_used":
            return f"{self.memories.count:,}"
        count = self.memories.count_up_to(_QUICKLY_COUNTED + 1)
        return f"{count:,}" if count <= _QUICKLY_COUNTED else f"{_QUICKLY_COUNTED:,}+"


@dataclass(frozen=True)
class AgentRow:
    name: str
    # Its Impact tab. An agent that has only read has no pages, so no links.
    url: str
    # Each column's number, and the page that shows what it counts.
    figures: list[tuple[int, str]]


@dataclass(frozen=True)
class ImpactPage:
    report: Report
    # The period, as it was typed.
    since: str
    shows_all_warnings: bool

    @property
    def query(self) -> str:
        return "" if self.since == DEFAULT_SINCE else f"?{urlencode({'since': self.since})}"

    @cached_property
    def path(self) -> str:
        actor, agent = self.report.period.actor, self.report.period.agent
        return project_url(actor, "agent_impact", agent) if agent else project_url(actor, "impact")

    @cached_property
    def figures(self) -> dict[str, Figure]:
        return {
            name: Figure(self.report, name, f"{self.path}{name}{self.query}") for name in _LISTS
        }

    @cached_property
    def first_rows(self) -> dict[str, list[Listed]]:
        return self.report.load(_ON_CARDS)

    @property
    def agent_rows(self) -> Iterator[AgentRow]:
        actor = self.report.period.actor
        existing = set(actor.project.agents.values_list("name", flat=True))
        for name, totals in self.report.by_agent.items():
            tab = project_url(actor, "agent_impact", name) if name in existing else ""
            figures = [
                (totals.briefings, f"{tab}most_used{self.query}"),
                (totals.tokens, f"{tab}{self.query}"),
                (totals.crossed, f"{tab}crossed{self.query}"),
                (totals.warnings, f"{tab}{self.query}#warnings"),
                (totals.denials, f"{tab}{self.query}#warnings"),
                (totals.changed_commands, f"{tab}{self.query}#warnings"),
            ]
            yield AgentRow(name, tab and tab + self.query, figures)

    @property
    def counted_figures(self) -> list[Figure]:
        return [self.figures[name] for name in _ONLY_COUNTED]

    @property
    def first_warnings(self) -> list[WarningRow]:
        return self.report.by_warning[: None if self.shows_all_warnings else _WARNINGS_SHOWN]


def _impact_page(request: HttpRequest, actor: Actor, agent: str | None, limit: int) -> ImpactPage:
    since = request.GET.get("since") or DEFAULT_SINCE
    report = Report(period_of(actor, since, agent), limit)
    return ImpactPage(report, since, "warnings" in request.GET)


def _charts(report: Report) -> tuple[Chart, Chart]:
    """Of the briefings, and of their tokens."""
    counts = report.by_day(lambda each: {"served": each.count - each.empty, "empty": each.empty})
    tokens = report.by_day(lambda each: {_TOKEN_SERIES.get(each.route, "task"): each.tokens})
    return stacked_bars(counts, _BRIEFINGS), stacked_bars(tokens, _TOKENS)


@require_safe
@project_page
def impact(request: HttpRequest, actor: Actor, agent: str | None = None) -> HttpResponse:
    shown = _impact_page(request, actor, agent, _ROWS_SHOWN)
    report = shown.report
    briefing_chart, token_chart = _charts(report)
    return render_page(
        request,
        actor,
        "impact/agent.html" if agent else "impact/project.html",
        impact=shown,
        report=report,
        figures=shown.figures,
        agent=report.period.agent,
        periods=_PERIODS,
        bytes_per_token=BYTES_PER_TOKEN,
        log_days=LOG_RETENTION.days,
        briefing_chart=briefing_chart,
        token_chart=token_chart,
    )


@require_safe
@project_page
def impact_list(
    request: HttpRequest, actor: Actor, figure: str, agent: str | None = None
) -> HttpResponse:
    # The list is ranked only as far as the page that was asked for.
    shown = _impact_page(request, actor, agent, page_of(request, range(_MAX_LISTED)).end_index())
    if figure not in shown.figures:
        raise NotFound("Impact has no such list.")
    page = page_of(request, range(shown.figures[figure].memories.count))
    return render_page(
        request,
        actor,
        "impact/list.html",
        impact=shown,
        figure=shown.figures[figure],
        page=page,
        rows=shown.report.load([figure], PAGE_SIZE * (page.number - 1))[figure],
    )
