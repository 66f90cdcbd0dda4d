"""One project's long write, and the writers behind it, hold up nobody else."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.parse import urlsplit

import httpx
import pytest
from django.conf import settings
from django.core.management import call_command
from django.db import connection, transaction
from django.db.models.signals import pre_migrate

from projects import db_timeouts
from projects.locks import lock_until_commit
from projects.sql import rows
from tests.support.clients import ok, refusal, wait_for
from thyma_web.api import auth
from thyma_web.operations import jobs

FACT = {"agent": "ops", "type": "semantic", "text": "Acme pays Net-30"}
MORE_THAN_THE_THREADS = settings.WEB_THREADS + 5


@contextmanager
def long_write(*teams):
    with transaction.atomic():
        for team in teams:
            lock_until_commit(f"memories of {team.project.pk}")
        yield


def waiting_for_locks():
    return rows("SELECT count(*) FROM pg_locks WHERE NOT granted", [])[0][0]


def start_writers(pool, team, count):
    return [pool.submit(team.owner.learn, "ops", f"Fact {number}") for number in range(count)]


@pytest.fixture
def pool():
    with ThreadPoolExecutor(4 * MORE_THAN_THE_THREADS) as threads:
        yield threads


@pytest.fixture
def short_deadlines(team, monkeypatch):
    """Connections take their deadlines as they open."""
    monkeypatch.setattr(settings, "WAIT_SECONDS", 1)
    monkeypatch.setattr(db_timeouts, "STATEMENT_SECONDS", 0.5)
    connection.close()
    connection.pool.drain()
    yield
    monkeypatch.undo()
    connection.close()
    connection.pool.drain()


def test_writers_that_wait_leave_threads_for_others_and_then_succeed(team, new_team, pool, caplog):
    other, fact = new_team(), team.owner.learn("ops", FACT["text"])
    team.owner.timeout = other.owner.timeout = 20
    with long_write(team):
        writers = start_writers(pool, team, MORE_THAN_THE_THREADS)
        wait_for(lambda: waiting_for_locks() >= settings.WEB_THREADS // 3)
        other.owner.learn("ops", FACT["text"])
        assert other.owner.context("ops", "When does Acme pay?")["has_context"]
        assert team.owner.context("ops", "When does Acme pay?")["memory_ids"] == [fact["id"]]
        assert waiting_for_locks() == settings.WEB_THREADS // 3
        assert not any(writer.done() for writer in writers)
    assert len({writer.result()["id"] for writer in writers}) == MORE_THAN_THE_THREADS
    assert {memory["times_written"] for memory in team.owner.export("ops")} == {1}
    assert "django.request" not in {record.name for record in caplog.records}


def test_a_request_that_had_to_run_again_waits_first_next_time(team, pool, monkeypatch):
    authenticate, runs = auth.authenticate, []
    monkeypatch.setattr(auth, "authenticate", lambda token: runs.append(1) or authenticate(token))

    # At first all of them run before they wait; then only those that get a thread.
    for before_waiting in (MORE_THAN_THE_THREADS, settings.WEB_THREADS // 3):
        runs.clear()
        with long_write(team):
            writers = start_writers(pool, team, MORE_THAN_THE_THREADS)
            wait_for(lambda count=before_waiting: len(runs) == count)
        assert all(writer.result()["id"] for writer in writers)
    assert len(runs) == MORE_THAN_THE_THREADS


def test_writers_of_many_projects_together_leave_threads_for_reads(api, new_team, pool):
    teams = [new_team() for _ in range(4)]
    api.timeout = 20
    with long_write(*teams):
        writers = [writer for team in teams for writer in start_writers(pool, team, 6)]
        wait_for(lambda: waiting_for_locks() >= 14)
        assert not api.context("ops", "When does Acme pay?")["has_context"]
        assert ok(api.post("/projects", json={"name": "made-meanwhile"}))
        assert waiting_for_locks() == 14
    assert all(writer.result()["id"] for writer in writers)


def test_healthz_answers_while_every_thread_waits_for_the_database(team, pool):
    with transaction.atomic():
        rows("LOCK TABLE projects_token", [])
        asked = [pool.submit(team.owner.get, "/whoami") for _ in range(MORE_THAN_THE_THREADS)]
        # A thread waits for the lock, or for a connection that another test's thread still holds.
        stats = connection.pool.get_stats
        wait_for(lambda: waiting_for_locks() + stats()["requests_waiting"] >= settings.WEB_THREADS)
        assert httpx.get(f"{team.url}/healthz", trust_env=False).status_code == 200
    assert ok(asked[0].result())


def test_a_write_that_waits_too_long_is_told_to_retry(team, api, pool, short_deadlines):
    def write(number):
        return api.post("memories", json=FACT, headers={"Idempotency-Key": f"key-{number}"})

    with long_write(team):
        replies = list(pool.map(write, range(MORE_THAN_THE_THREADS)))
    assert {refusal(reply) for reply in replies} == {(503, "busy")}
    assert {reply.headers["Retry-After"] for reply in replies} == {"5"}
    assert {reply.json()["message"].split()[0] for reply in replies} == {"Another", "Too"}
    assert ok(write(0))["times_written"] == 1


def test_only_long_work_outlasts_the_deadline_of_a_request(short_deadlines):
    def statement_deadline():
        return rows("SHOW statement_timeout", [])[0][0]

    seen = []

    def note(**_):
        seen.append(statement_deadline())

    pre_migrate.connect(note)
    call_command("migrate", verbosity=0)
    pre_migrate.disconnect(note)
    assert set(seen) == {"0"}
    jobs.run("memories.tasks.empty_the_trash", note, only_if_due=False)
    assert seen[-1] == "10min"
    with transaction.atomic():
        lock_until_commit("a large undo")
        assert statement_deadline() == "10min"
    assert statement_deadline() == "1500ms"


def test_a_long_poll_with_a_chunked_body_does_not_stop_the_server(team, api):
    api.learn("ops", FACT["text"])
    address = urlsplit(team.url)
    with socket.create_connection((address.hostname, address.port), timeout=20) as raw:
        raw.sendall(
            f"GET /api/v1/projects/{api.project_id}/inbox?agent=ops&wait=1 HTTP/1.1\r\n"
            f"Host: localhost\r\nAuthorization: Bearer {api.token}\r\n"
            "Transfer-Encoding: chunked\r\n\r\n0\r\n\r\n".encode()
        )
        assert raw.recv(100).startswith(b"HTTP/1.1 200")
