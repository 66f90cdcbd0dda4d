"""Latency and throughput timers. Peers import this, so it uses only the standard library."""

import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from typing import TypeVar

T = TypeVar("T")


def timed(act: Callable[[T], object], inputs: Sequence[T], seconds: float = 3600) -> list[float]:
    """Return the milliseconds that each input took, stopping early after `seconds`."""
    deadline, taken = time.monotonic() + seconds, []
    for each in inputs:
        started = time.perf_counter()
        act(each)
        taken.append((time.perf_counter() - started) * 1000)
        if time.monotonic() > deadline:
            break
    return taken


def throughput(
    ask: Callable[[T], object], queries: Sequence[T], agents: int, seconds: float
) -> tuple[float, int]:
    """Return answers per second and the error count, with every agent calling continuously."""
    started = time.monotonic()

    def keep_asking(agent: int) -> tuple[int, int]:
        answers = errors = 0
        for query in cycle(queries[agent::agents]):
            if time.monotonic() > started + seconds:
                break
            try:
                ask(query)
                answers += 1
            except Exception as error:
                print(f"A request failed: {error!r}", file=sys.stderr)
                errors += 1
        return answers, errors

    with ThreadPoolExecutor(agents) as threads:
        answers, errors = map(sum, zip(*threads.map(keep_asking, range(agents)), strict=True))
    return answers / (time.monotonic() - started), errors
