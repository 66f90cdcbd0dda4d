"""The demo's corrections, failures and procedures."""

import hashlib
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import partial

from django.utils import timezone

from memories.experience import failures, procedures
from memories.experience.corrections import correct
from projects.access import Actor
from thyma.shared.guard.corrections import Correction, CorrectionType
from thyma.shared.procedures import Step, digest_of
from thyma_web.demo.events import Event

# The command, its exit code, its output, how many hours ago it failed each time, and what worked
# after the first time.
_FAILURES = (
    (
        "docker compose up -d db",
        1,
        "Bind for 0.0.0.0:5432 failed: port is already allocated",
        (300, 268, 3),
        "DB_PORT=5433 docker compose up -d db",
    ),
    (
        "pnpm run build",
        134,
        "FATAL ERROR: Reached heap limit. JavaScript heap out of memory",
        (260,),
        "NODE_OPTIONS=--max-old-space-size=4096 pnpm run build",
    ),
    (
        "go test ./api/...",
        1,
        "missing go.sum entry for module providing package",
        (145,),
        "go mod tidy && go test ./api/...",
    ),
    ("stripe trigger invoice.paid", 1, "You have not configured API keys yet.", (120,), ""),
)
# Each one's runs, oldest first: y succeeded, n failed at its last step.
_PROCEDURES = (
    (
        "release",
        "Build and tag a release of the shop",
        "yyynyyyy",
        "error: tag already exists",
        [
            Step("make test", precondition="git diff --quiet"),
            Step("pnpm run build", "web", postcondition="test -f dist/index.html", timeout=300),
            Step("make tag"),
        ],
    ),
    (
        "refresh-staging",
        "Load last night's anonymised data into staging",
        "ynnnn",
        "pg_restore: error: unsupported version in file header",
        [
            Step("make fetch-dump"),
            Step("make load-staging", timeout=1800),
        ],
    ),
)


def _ago(hours: float) -> datetime:
    return timezone.now() - timedelta(hours=hours)


def _key(command: str) -> str:
    return hashlib.sha256(command.encode()).hexdigest()


def events(owner: Actor) -> Iterator[Event]:
    npm = Correction(CorrectionType.TOOL, "npm", "pnpm")
    yield Event(340, partial(correct, owner, "planner", npm))
    reset = Correction(CorrectionType.WORKFLOW, "make db-reset", None)
    yield Event(330, partial(correct, owner, "impl_api", reset))
    yield Event(280, partial(_add_procedures, owner, "planner"))
    for command, exit_code, output, times, fix in _FAILURES:
        failed = failures.Failed(
            key=_key(command),
            words=command.split(),
            command=command,
            exit_code=exit_code,
            output=output,
        )
        for hours in times:
            yield Event(hours, partial(_fail, owner, failed))
        if fix:
            yield Event(times[0] - 0.1, partial(_fix, owner, failed.key, fix))


def _fail(owner: Actor, failed: failures.Failed) -> None:
    failures.capture(owner, "impl_api", failed, timezone.now())


def _fix(owner: Actor, key: str, fix: str) -> None:
    failures.record_fix(owner, key, fix, _key(fix))
    failures.mark_solved(owner, key, timezone.now())


def _add_procedures(owner: Actor, agent: str) -> None:
    for name, description, results, output, steps in _PROCEDURES:
        procedures.record_procedure(owner, agent, name, steps, description=description)
        for number, result in enumerate(results):
            has_failed = result == "n"
            run = procedures.Run(
                digest=digest_of(steps),
                machine="build-box",
                succeeded=not has_failed,
                failed_step=len(steps) if has_failed else None,
                reason="its command exited with code 1" if has_failed else "",
                output=output if has_failed else "",
                seconds=74.2 + 37 * number % 23,
            )
            procedures.record_run(owner, agent, name, run, _ago(31 * (len(results) - number)))
