"""Sending the reports that a machine's hooks and replays would send."""

import hashlib
from datetime import UTC, datetime, timedelta
from uuid import uuid4

from tests.support.clients import ok


def key(command):
    return hashlib.sha256(command.encode()).hexdigest()[:32]


def report(api, kind, *, days_ago=0, **fields):
    at = (datetime.now(UTC) - timedelta(days=days_ago)).isoformat()
    reports = [{"write_id": uuid4().hex, "at": at, "kind": kind, "agent": "ops", **fields}]
    body = {"reports": reports}
    return body, list(ok(api.post("experience/reports", json=body))["skipped"].values())


def failures(api, **query):
    return ok(api.get("failures", params=query))["failures"]


def fail(api, command, output="boom", exit_code=1, **fields):
    step = {"key": key(command), "words": command.split()}
    return report(
        api, "failure", command=command, exit_code=exit_code, output=output, **step | fields
    )


def capture(api, command, *arguments, **fields):
    assert fail(api, command, *arguments, **fields)[1] == []
    return next(each for each in failures(api, retired=True) if each["key"] == key(command))


def correct(api, wrong, right=None, agent="ops"):
    return ok(api.post("corrections", json={"agent": agent, "wrong": wrong, "right": right}))


def corrections(api):
    return [(each["wrong"], each["right"]) for each in ok(api.get("corrections"))["corrections"]]


def record(api, name, *commands, **fields):
    steps = [{"command": command} for command in commands]
    return ok(api.post("procedures", json={"agent": "ops", "name": name, "steps": steps} | fields))


def run(api, procedure, *, succeeded, output="what it said"):
    outcome = {"succeeded": succeeded, "failed_step": None if succeeded else 1, "seconds": 1}
    named = {"procedure": procedure["id"], "digest": procedure["digest"], "machine": "laptop"}
    assert report(api, "run", reason="", output=output, **outcome | named)[1] == []
    return ok(api.get(f"procedures/{procedure['id']}"))


# Made only for the routes that name them.
SCENE_EXTRAS = {
    "failure_id": lambda api: capture(api, "make dist")["id"],
    "procedure_id": lambda api: record(api, "release", "true")["id"],
}
