import subprocess
import sys

import pytest

from tests.support.clients import ok, wait_for
from tests.support.storage import tables_containing
from thyma.shared.guard.error_lines import telling_lines
from thyma.shared.guard.error_match import ErrorMatcher

RULE = ("LedgerDriftError", "rebuild the snapshot with make ledger")
RED_TEST = """
class LedgerDriftError(Exception): ...

def close(month):
    secret_sauce = 17
    raise LedgerDriftError(f"{month} is off by {secret_sauce} quatloos")

def test_closing_a_month():
    close("March")
"""


@pytest.fixture(scope="module")
def red_output(tmp_path_factory):
    folder = tmp_path_factory.mktemp("red")
    (folder / "test_ledger.py").write_text(RED_TEST)
    options = {"cwd": folder, "env": {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}, "text": True}
    return subprocess.run([sys.executable, "-m", "pytest"], capture_output=True, **options).stdout


def fail(machine, output, command="pytest", **fields):
    return machine.told("after-tool", command=command, error=f"Exit code 1\n{output}", **fields)


def succeed(machine, output, command):
    return machine.told("after-tool", command=command, tool_response={"stdout": output})


def test_a_red_test_brings_its_rule_once_and_its_output_is_kept_nowhere(machine, api, red_output):
    api.practice("lead", *RULE)
    api.learn("lead", "The ledger is closed on the first of each month")
    machine.told("session-start")
    assert fail(machine, "KeyError: 'month'") == ""
    [heading, line] = filter(None, fail(machine, red_output).splitlines())
    assert (heading, RULE[1] in line) == ("Thyma, about this error:", True)
    assert fail(machine, red_output) == ""
    assert machine.files_containing("quatloos") == tables_containing("quatloos") == []


def test_a_pipe_does_not_hide_a_failure_but_reading_a_log_is_none(machine, api, red_output):
    api.practice("lead", *RULE)
    for command in ("cat old.log | tail", "git log | head", "pytest"):
        assert succeed(machine, red_output, command) == ""
    assert RULE[1] in succeed(machine, red_output, "pytest 2>&1 | tail -20")


def test_teammates_episodes_are_shown_but_no_private_one(machine, api, team, red_output):
    api.observe("lead", "Got LedgerDriftError; the clock was wrong")
    api.observe("lead", "LedgerDriftError is my fault", private=True)
    api.learn("lead", "LedgerDriftError hides a fraud", private=True)
    api.observe("lead", "LedgerDriftError hit this customer", user_id="c-17")
    [_, line] = filter(None, fail(machine, red_output).splitlines())
    assert "by lead] Got LedgerDriftError; the clock was wrong" in line
    bound = team.narrowed(agent="ops")
    asked = {"agent": "ops", "error_lines": ["LedgerDriftError: off"]}
    assert ok(bound.post("hooks/matches", json=asked)) == {"memories": []}


def test_a_captured_failure_is_shown_only_with_its_fix(machine, api):
    error = "error: the flux capacitor is not charged"
    machine.told("session-start")
    assert fail(machine, error, "./launch") == ""
    wait_for(lambda: tables_containing("flux capacitor"))
    assert fail(machine, error, "./fly", session_id="second") == ""
    succeed(machine, "", "./launch --charge")
    wait_for(lambda: tables_containing("launch --charge"))
    assert "`./launch --charge`" in fail(machine, error, "./fly", session_id="third")

    wait_for(lambda: "thyma-mem-" in machine("guard", "./launch"))
    assert "thyma-mem-" in machine.told("before-command", command="./launch", session_id="fourth")
    assert fail(machine, error, "./launch", session_id="fourth") == ""


def test_it_works_offline(laptop, gate, api, red_output):
    laptop("install", "claude-code", "--agent", "ops")
    api.practice("lead", *RULE)
    wait_for(lambda: laptop.files_containing(RULE[1]))
    gate.close()
    assert RULE[1] in fail(laptop, red_output)


def test_no_source_code_and_no_secret_is_among_the_telling_lines(red_output):
    traceback = subprocess.run(
        [sys.executable, "-c", f"{RED_TEST}\nclose('ghp_{'a1B2c3' * 6} of bob@example.com')"],
        capture_output=True,
        text=True,
    ).stderr
    compiler = "a.c:3:5: error: unknown type name\n    3 | secret_sauce error;\n      | ^~~~"
    for output in (red_output, traceback, compiler):
        told = "\n".join(telling_lines(output))
        assert "LedgerDriftError: " in told or "unknown type name" in told
        assert not any(each in told for each in ("secret_sauce", "a1B2c3", "bob@"))


@pytest.mark.parametrize(
    ("memory", "matching", "other"),
    [
        (
            "When: the tests raise ImproperlyConfigured",
            "django.core.exceptions.ImproperlyConfigured: Requested setting DEBUG",
            "ValueError: the tests are improperly named",
        ),
        ("When: you see a KeyError", "KeyError: 'tenant'", "TypeError: a key is needed"),
        ("A KeyError: 'tenant' means no middleware", "KeyError: 'tenant'", "KeyError: 'user'"),
        (
            "When: ModuleNotFoundError: No module named 'yaml'",
            "ModuleNotFoundError: No module named 'yaml'",
            "ModuleNotFoundError: No module named 'redis'",
        ),
        (
            "When: Stripe answers 429 on a batch of invoices",
            "stripe.error.RateLimitError: Request failed with status 429",
            "stripe/invoices.py:429: error: Missing return statement",
        ),
        (
            "When: the webpack build fails for lack of heap memory",
            "FATAL ERROR: webpack ran out of memory: heap limit",
            "ERROR in webpack build: cannot parse the file",
        ),
        ("TS2589 comes from Zod", "a.ts(1,2): error TS2589: Too deep", "error TS2345: Zod type"),
        (
            "SQLite says database is locked if the server runs",
            "sqlite3.OperationalError: database is locked",
            "sqlite3.DatabaseError: database disk image is malformed",
        ),
        (
            "For `pg_config: command not found`, install libpq",
            "sh: pg_config: command not found",
            "sh: psql: command not found",
        ),
        (
            "test_sync_retries is flaky on Mondays",
            "FAILED tests/test_sync.py::test_sync_retries - assert 1 == 2",
            "test_sync_retries PASSED\nFAILED tests/test_sync.py::test_sync_order",
        ),
        (
            "If the snapshot checksum drifted, rebuild it. See src/ledger/snapshot/tools/check.py",
            "snapshot checksum drifted",
            "src/ledger/snapshot/tools/check.py drifted",
        ),
        ("遇到 数据库连接已超时 就重启", "错误：数据库连接已超时", "错误：文件不存在"),
    ],
)
def test_what_is_surely_about_an_error(memory, matching, other):
    when = memory.removeprefix("When: ") if memory.startswith("When: ") else None
    stored = {"type": "note", "text": memory, "title": None, "when": when, "updated_at": ""}
    sure, unrelated = (ErrorMatcher(telling_lines(output)) for output in (matching, other))
    assert (sure.best_first([stored]), unrelated.best_first([stored])) == ([stored], [])
    assert sure.may_match(memory)
