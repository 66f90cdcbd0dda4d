"""Measures the response times of dashboard pages in a large project, through HTTP."""

import argparse
import os
import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import httpx

from benchmarks.data import add_data_argument
from benchmarks.report import Report
from benchmarks.speed import filled_project, source_texts
from benchmarks.stack import running_stack
from benchmarks.timing import timed

PAGE_MS = 100
_RUNS = 21
_FILL_LOG = """
import sys; sys.path.append({root!r})
from benchmarks.busy_log import fill_log; fill_log("speed-{size}", {briefings})
"""
_TASK = "run the database migrations before the tests"


def median_milliseconds(request: Callable[[], httpx.Response]) -> float:
    return median(timed(lambda _: request().raise_for_status(), range(_RUNS)))


def machine_speed() -> float:
    """A virtual machine's speed can halve from one minute to the next, even when it is idle."""
    return median(timed(lambda _: sum(range(1_000_000)), range(_RUNS)))


def measure(browser: httpx.Client, home: str, agent: str, report: Report) -> None:
    own = f"{home}agents/{agent}/"
    first = re.findall(r'href="(/m/[^"/]+)"', browser.get(own).text)[0]
    pages = {
        "Home": home,
        "Memory tab": own,
        "Memory tab, last page": f"{own}?page=1000000",
        "Memory tab, by type and date": f"{own}?type=semantic&since=2020-01-01",
        "Memory tab, by tag": f"{own}?tag=testing",
        "Memory tab, searched": f"{own}?q=database+migr",
        "Sessions tab": f"{own}sessions",
        "A session": re.findall(
            r'href="([^"]+/sessions/[^"]+)"', browser.get(f"{own}sessions").text
        )[0],
        "Impact": f"{home}impact/",
        "Impact of an agent": f"{own}impact/",
        "Impact, most used": f"{home}impact/most_used",
        "Impact, never used": f"{home}impact/never_used",
        "Review": f"{home}review",
        "Trash tab": f"{own}trash",
        "All memories": f"{home}memories",
        "All memories, searched": f"{home}memories?q=database+migr",
        "One memory": first,
        "Changes": f"{home}changes/",
        "Members": f"{home}settings/",
        "Tokens": f"{home}settings/tokens",
        "Audit log": f"{home}settings/audit",
    }
    requests = {name: partial(browser.get, path) for name, path in pages.items()}
    token = next(value for name, value in browser.cookies.items() if "csrf" in name)
    form = {"task": _TASK, "agent": agent, "limit": 5, "budget": 6000, "csrfmiddlewaretoken": token}
    requests["Try a task"] = partial(browser.post, f"{home}try", data=form)
    for name, request in requests.items():
        report.at_most(name, median_milliseconds(request), PAGE_MS, "ms")
    longest = median_milliseconds(partial(browser.get, f"{home}impact/?since=90d"))
    report.figure("Impact, over 90 days", longest, "ms")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.pages", description=__doc__)
    add_data_argument(parser)
    parser.add_argument("--size", type=int, default=100_000)
    parser.add_argument("--briefings", type=int, default=1000, help="a day, for 90 days")
    parser.add_argument("--home", type=Path, help="keep the stack's data here, to measure again")
    arguments = parser.parse_args()
    report = Report()
    with running_stack(arguments.home) as stack:
        project = filled_project(stack, source_texts(arguments.data), arguments.size)
        agents = stack.get(f"{project}/agents")["agents"]
        # The log needs a session of each agent, and loading in batches starts none.
        for agent in agents:
            stack.post(f"{project}/context", agent=agent["name"], task=_TASK)
        stack.home.shell(_FILL_LOG.format(root=str(Path(__file__).parents[1]), **vars(arguments)))
        busiest = max(agents, key=lambda agent: sum(agent["counts"].values()))["name"]
        link = stack.home.thyma("dashboard", "--project", stack.get(project)["id"])["url"]
        with httpx.Client(base_url=httpx.URL(link).join("/"), trust_env=False) as browser:
            home = browser.get(link, follow_redirects=True).url.path
            report.figure("Load average of the machine", os.getloadavg()[0])
            report.figure("Adding a million numbers, before", machine_speed(), "ms")
            measure(browser, home, busiest, report)
            report.figure("Adding a million numbers, after", machine_speed(), "ms")
    return report.exit_status


if __name__ == "__main__":
    sys.exit(main())
