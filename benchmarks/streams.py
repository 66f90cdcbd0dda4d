"""Measures message latency, memory and database connections with many open inbox streams."""

import argparse
import asyncio
import json
import os
import statistics
import sys
import time
from collections.abc import Awaitable, Callable

import httpx
import psutil
import psycopg

from benchmarks.report import Report
from benchmarks.stack import Stack, running_stack

MESSAGES = 100
SENDERS = 8
PATIENCE_SECONDS = 60

_CONNECTIONS = """
    SELECT count(*) FROM pg_stat_activity
    WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()
"""


class Streams:
    """One open stream for each agent, on plain sockets so that the client costs little."""

    def __init__(self, stack: Stack, http: httpx.AsyncClient, project: str) -> None:
        self._stack, self._http, self._project = stack, http, project
        self._event_times: dict[str, asyncio.Queue[float]] = {}
        self._readers: list[asyncio.Task[None]] = []

    async def open(self, agent: str) -> None:
        url = self._stack.url
        reader, writer = await asyncio.open_connection(url.host, url.port)
        path = f"/api/v1{self._project}/inbox/stream?agent={agent}"
        head = f"GET {path} HTTP/1.1\r\nHost: {url.host}\r\n"
        writer.write(f"{head}Authorization: {self._stack.authorization}\r\n\r\n".encode())
        if b" 200 " not in (status := await reader.readline()):
            sys.exit(f"A stream was refused: {status!r}")
        event_times = self._event_times[agent] = asyncio.Queue()

        async def read() -> None:
            try:
                async for line in reader:
                    if line == b"event: message\n":
                        event_times.put_nowait(time.perf_counter())
            finally:
                writer.close()

        self._readers.append(asyncio.create_task(read()))

    async def deliver(self, agent: str) -> float:
        """Milliseconds from the start of the send to the event's arrival."""
        started = time.perf_counter()
        body = {"to": agent, "text": "The staging database is back", "from": "sender"}
        (await self._http.post(f"{self._project}/messages", json=body)).raise_for_status()
        arrived = await asyncio.wait_for(self._event_times[agent].get(), PATIENCE_SECONDS)
        return (arrived - started) * 1000


async def _time(act: Callable[[], Awaitable[httpx.Response]]) -> float:
    started = time.perf_counter()
    (await act()).raise_for_status()
    return (time.perf_counter() - started) * 1000


def _p95(times: list[float]) -> float:
    return statistics.quantiles(times, n=20)[-1]


async def _watch_connections(stack: Stack, counts: list[int]) -> None:
    url = json.loads((stack.home.path / "server.json").read_text())["DATABASE_URL"]
    async with await psycopg.AsyncConnection.connect(url, autocommit=True) as connection:
        while True:
            counts += [row[0] for row in await (await connection.execute(_CONNECTIONS)).fetchall()]
            await asyncio.sleep(0.1)


async def _measure(stack: Stack, http: httpx.AsyncClient, count: int, report: Report) -> None:
    project = stack.new_project("streams")
    agents = [f"agent-{number}" for number in range(count)]
    facts = [{"agent": a, "type": "semantic", "text": f"{a} owns its queue"} for a in agents]
    stack.load(project, facts)
    body = {"agent": "reader", "task": "who owns the billing queue?"}

    async def context_times(going_on: Callable[[int], bool]) -> list[float]:
        times: list[float] = []
        while going_on(len(times)):
            times.append(await _time(lambda: http.post(f"{project}/context", json=body)))
        return times

    alone = await context_times(lambda done: done < 40)
    megabytes = stack.home.megabytes()
    counts: list[int] = []
    watcher = asyncio.create_task(_watch_connections(stack, counts))
    streams = Streams(stack, http, project)
    started = time.perf_counter()
    await asyncio.gather(*map(streams.open, agents))
    report.figure(f"Opening {count} streams at once", time.perf_counter() - started, "s")
    report.figure("Memory that they add", stack.home.megabytes() - megabytes, "MB")

    beside = await context_times(lambda done: done < 40)
    report.figure("context, median, no stream", statistics.median(alone), "ms")
    report.figure("context, median, all open", statistics.median(beside), "ms")
    pids = {each["name"]: each["pid"] for each in stack.home.thyma("status")["processes"]}
    web = psutil.Process(pids["web"])
    used = sum(web.cpu_times()[:2])
    single = [await streams.deliver(agents[number % count]) for number in range(MESSAGES)]
    used = sum(web.cpu_times()[:2]) - used
    report.figure("The web process's CPU time per message", used / MESSAGES * 1000, "ms")
    report.figure("Delivery, median", statistics.median(single), "ms")
    report.at_most("Delivery, 95th percentile", _p95(single), 250, "ms")
    report.figure("Delivery, slowest", max(single), "ms")

    async def write_to(share: list[str]) -> list[float]:
        return [await streams.deliver(agent) for agent in share]

    started = time.perf_counter()
    flood = asyncio.gather(*(write_to(agents[n:MESSAGES:SENDERS]) for n in range(SENDERS)))
    during = await context_times(lambda done: done < 2 or not flood.done())
    crowded = [each for times in await flood for each in times]
    report.figure(
        f"{SENDERS} senders at once", len(crowded) / (time.perf_counter() - started), "a second"
    )
    report.figure("  delivery, 95th percentile", _p95(crowded), "ms")
    report.figure("  context, 95th percentile", _p95(during), "ms")
    report.at_most("Most database connections, of all processes", max(counts), 10, "open")
    watcher.cancel()


async def _run(stack: Stack, count: int, report: Report) -> None:
    headers = {"Authorization": stack.authorization}
    client = httpx.AsyncClient(base_url=stack.url, headers=headers, timeout=60, trust_env=False)
    async with client as http:
        await _measure(stack, http, count, report)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", type=int, default=500)
    count = parser.parse_args().streams
    report = Report()
    with running_stack() as stack:
        asyncio.run(_run(stack, count, report))
        print(f"{stack.describe()} Load average {os.getloadavg()[0]:.1f}.")
    sys.exit(report.exit_status)


if __name__ == "__main__":
    main()
