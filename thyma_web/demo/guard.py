"""The demo's corrections, failures, guard warnings and procedures."""

import hashlib
from datetime import datetime, timedelta

from django.utils import timezone

from memories.experience import failures, guard, procedures
from memories.experience.corrections import correct
from projects.access import Actor
from thyma.shared.guard.corrections import Correction, CorrectionType
from thyma.shared.procedures import Step, digest_of

# The command, its exit code, its output, how often, how many hours ago, and what worked next.
_FAILURES = (
    (
        "docker compose up -d db",
        1,
        "Bind for 0.0.0.0:5432 failed: port is already allocated",
        6,
        3,
        "DB_PORT=5433 docker compose up -d db",
    ),
    (
        "pnpm run build",
        134,
        "FATAL ERROR: Reached heap limit. JavaScript heap out of memory",
        3,
        26,
        "NODE_OPTIONS=--max-old-space-size=4096 pnpm run build",
    ),
    ("stripe trigger invoice.paid", 1, "You have not configured API keys yet.", 1, 120, ""),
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


def add_guard_history(owner: Actor) -> None:
    first, second, *_ = owner.project.agents.order_by("id").values_list("name", flat=True)
    pnpm = correct(owner, first, Correction(CorrectionType.TOOL, "npm", "pnpm"))
    reset = correct(owner, second, Correction(CorrectionType.WORKFLOW, "make db-reset", None))
    fired = [
        ("corrections", pnpm.id, 9),
        ("corrections", reset.id, 2),
        ("rule", "git.reset-hard", 3),
        ("rule", "containers.volumes", 1),
    ]
    for command, exit_code, output, times, hours, fix in _FAILURES:
        key = _key(command)
        failed = failures.Failed(
            key=key,
            words=command.split(),
            command=command,
            exit_code=exit_code,
            output=output,
        )
        for _ in range(times):
            failures.capture(owner, second, failed, _ago(hours))
        if fix:
            failures.record_fix(owner, key, fix, _key(fix))
            fired.append(("failures", str(owner.project.failures.get(key=key).memory), times - 1))
    for hours, (kind, name, times) in enumerate(fired, 1):
        for _ in range(times):
            guard.count_warning(owner, kind, name, denied=kind == "rule", at=_ago(5 * hours))
    for name, description, results, output, steps in _PROCEDURES:
        procedures.record_procedure(owner, first, name, steps, description=description)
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
            procedures.record_run(owner, first, name, run, _ago(31 * (len(results) - number)))
