"""The Markdown export of a project's experience. Stored text is always formatted as code."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

from thyma.shared.guard.corrections import Correction
from thyma.shared.json_type import Json
from thyma.shared.procedures import steps_from
from thyma.shared.text.display import counted, one_line


def _fence(text: str, min_length: int) -> str:
    return "`" * max([min_length, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str) -> str:
    gap = " " if "`" in text else ""
    return f"{_fence(text, 1)}{gap}{one_line(text)}{gap}{_fence(text, 1)}"


def _block(text: str) -> str:
    return f"{_fence(text, 3)}\n{text}\n{_fence(text, 3)}\n"


def _setting(row: Json) -> Iterator[str]:
    yield f"- {_code(row['rule'])}: {row['mode']}"


def _correction(row: Json) -> Iterator[str]:
    summary = Correction.from_json(row).worded(_code)
    yield f"- {summary[0].upper()}{summary[1:]} ({row['type']}, {row['id']})"
    if row["scope"]:
        yield f"  - Scope: {_code(row['scope'])}"
    if row["reported_by"]:
        yield f"  - Reported by {_code(row['reported_by'])}"


def _procedure(row: Json) -> Iterator[str]:
    yield f"### {_code(row['name'])}\n"
    if row["description"]:
        yield f"{_code(row['description'])}\n"
    yield (
        f"{row['id']}, {row['health']}: {row['successes']} of {counted(row['runs'], 'run')} "
        f"succeeded.\n"
    )
    for number, step in enumerate(steps_from(row["steps"]), 1):
        details = "".join(f", {label} {_code(value)}" for label, value in step.details())
        yield f"Step {number}{details}:\n\n{_block(step.command)}"
    for run in row["history"]:
        result = (
            "succeeded"
            if run["succeeded"]
            else f"step {run['failed_step']}: {_code(run['reason'])}"
        )
        yield f"- {run['finished_at'][:19]}, {run['seconds']:.1f} s, {result}"
    yield ""


def _failure(row: Json) -> Iterator[str]:
    yield f"### {row['id']}\n"
    times = f"{counted(row['count'], 'time')}, last on {row['last_failed_at'][:10]}"
    retired = " Retired." if row["retired"] else ""
    yield f"Failed {times}, with exit code {row['exit_code']}.{retired}\n"
    yield _block(f"$ {row['command']}\n{row['output']}".rstrip())
    if row["fix"]:
        yield f"What worked afterwards:\n\n{_block(row['fix'])}"


def _warning(row: Json) -> Iterator[str]:
    yield (
        f"- {_code(row['name'])} ({row['source']}): warned {row['warned']:,}, denied "
        f"{row['denied']:,}"
    )


_SECTIONS: dict[str, tuple[str, Callable[[Json], Iterator[str]]]] = {
    "setting": ("The guard's settings", _setting),
    "correction": ("Corrections", _correction),
    "procedure": ("Procedures", _procedure),
    "failure": ("Failures", _failure),
    "warning": ("Warnings given", _warning),
}


def as_markdown(records: Iterable[Json]) -> Iterator[str]:
    yield "# Experience"
    for kind, rows in groupby(records, key=lambda record: record["kind"]):
        if kind in _SECTIONS:
            heading, describe = _SECTIONS[kind]
            yield f"\n## {heading}\n"
            for row in rows:
                yield from describe(row)
