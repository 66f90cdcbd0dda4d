"""Secrets in the fields that are not a memory's text: IDs, names of tools, paths."""

import secrets

from tests.support.clients import ok
from tests.support.storage import tables_containing
from thyma.shared.text.redaction import redact_id


def new_secret():
    return "ghp_" + secrets.token_hex(18)


def test_ids_that_differ_only_in_a_secret_stay_different():
    first, second = (redact_id(f"run-{new_secret()}") for _ in range(2))
    assert first != second
    assert "ghp_" not in first
    assert redact_id(first) == first
    assert redact_id("run-17") == "run-17"


def test_no_field_of_a_file_report_stores_a_secret_and_two_files_stay_two(api):
    found = [new_secret(), new_secret()]
    for secret in found:
        sizes = {"bytes": 1, "lines": 1}
        sizes["limits"] = [{"tool": secret, "unit": secret, "used": 1, "maximum": 2}]
        report = {
            "agent": "ops",
            "machine": secret,
            "worktree": secret,
            "path": f"/{secret}/AGENTS.md",
            "unloaded": [{"path": secret, "line": 1, "excerpt": secret, "tool": secret}],
            "event": "tidy",
            "before": sizes,
            "memory_ids": ["thyma-mem-23456789ab"],
        }
        ok(api.post("files/reports", json=report | sizes))
    assert len(ok(api.get("files"))["files"]) == 2
    assert not any(map(tables_containing, found))


def test_a_sessions_id_and_a_tools_name_store_no_secret(api):
    session, tool = new_secret(), "sk-" + secrets.token_hex(14)
    body = {"agent": "ops", "tool": tool}
    ok(api.post("hooks/briefing", json=body, headers={"Thyma-Session": session}))
    assert not tables_containing(session)
    assert not tables_containing(tool)
