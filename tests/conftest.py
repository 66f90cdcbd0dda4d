"""One real Postgres, Redis and web server per run.

Each file starts with no data, and each test has a project of its own.
"""

import os
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack
from datetime import timedelta
from functools import partial
from pathlib import Path

import environ
import pytest
import uvicorn
from django.conf import settings
from django.core.management import call_command
from django.db import connection, connections
from django.utils import timezone
from hypothesis import settings as hypothesis_settings
from redis import Redis

from projects.access import Caller
from projects.models import LicenceSource, PlanPolicy, PlanRequest, Throttle
from projects.writes import create_project
from tests.support.clients import Api, Cli, Team, clean_environment, wait_for
from tests.support.services import running_services
from tests.support.storage import delete_all_rows
from tests.support.visitor import Visitor
from thyma.shared.gc_tuning import tune_gc
from thyma_web.models import JobRecord
from thyma_web.operations import jobs
from thyma_web.operations.broker import broker_url

pytest_plugins = ["tests.support.chromium"]

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
NO_SHARED_DATA = "needs the benchmark data in ../shared/data"

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")
tune_gc()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    # A plain clone has no ../shared. Any other skip means that CI lacks a tool.
    if report.skipped and os.environ.get("CI") and NO_SHARED_DATA not in report.longrepr[2]:
        report.outcome = "failed"
        report.longrepr = f"CI allows no skip: {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip(NO_SHARED_DATA)
    return SHARED_DATA


@pytest.fixture
def dead_port():
    """Ours, so that nobody else answers there, but refusing every connection."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


@pytest.fixture(scope="session")
def services():
    with running_services() as running:
        yield running


@pytest.fixture(scope="session")
def migrated_database(services, django_db_blocker):
    address = environ.Env.db_url_config(services.database_url)
    configured = connections.settings["default"]
    configured.update(address, OPTIONS=configured["OPTIONS"] | address.get("OPTIONS", {}))
    with django_db_blocker.unblock():
        call_command("migrate", verbosity=0)
        call_command("fetch_model")
        yield
        connection.close()
        connection.close_pool()


@pytest.fixture(scope="module")
def database(services, migrated_database):
    """With real commits, so the tests of one file see each other's rows.

    Which files a worker ran before depends on timing, so none of their data may be left.
    """
    delete_all_rows()
    with Redis.from_url(services.redis_url) as redis:
        redis.flushall()


@pytest.fixture(scope="session")
def server_url(migrated_database):
    from thyma_web.asgi import application

    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(
        application,
        lifespan="off",
        log_config=None,
        proxy_headers=False,
        timeout_graceful_shutdown=1,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    wait_for(lambda: server.started)
    yield f"http://127.0.0.1:{listener.getsockname()[1]}"
    server.should_exit = True
    thread.join()


@pytest.fixture
def quiet_server(database, monkeypatch):
    """Clears what belongs to the whole server, and so would show in any test's project."""
    for table in (Throttle, JobRecord, PlanRequest, PlanPolicy):
        table.objects.all().delete()
    # No beat runs here, which the server would report once it has been up for 90 seconds.
    monkeypatch.setattr(jobs, "WATCHING_SINCE", timezone.now() + timedelta(days=1))


@pytest.fixture
def new_team(server_url, quiet_server):
    """Makes a project on Pro, with its owner."""
    teams = []

    def make():
        teams.append(Team(server_url))
        return teams[-1]

    yield make
    for team in teams:
        team.close()


@pytest.fixture
def team(new_team):
    return new_team()


@pytest.fixture
def api(team):
    """The owner's own token, inside the team's project."""
    return team.owner


@pytest.fixture
def second(team):
    """The owner's own token, in a second project of theirs on Pro, named "conventions"."""
    project = create_project(Caller(user=team.user), "conventions")
    project.licences.create(source=LicenceSource.ADMIN)
    with Api(team.url, team.owner.token, project.public_id) as client:
        client.project = project
        yield client


@pytest.fixture
def outsider(team, new_team):
    """The owner of another project, aiming at this one."""
    return team.client(new_team().owner.token)


@pytest.fixture
def visit(team):
    """Signs a person in to the dashboard, without a browser. `None` stays anonymous."""
    with ExitStack() as visitors:
        yield lambda user: visitors.enter_context(Visitor(team, user))


@pytest.fixture
def web(team, visit):
    """The owner, at the dashboard."""
    return visit(team.user)


@pytest.fixture
def cli(team, tmp_path):
    """The real `thyma` executable, as the owner, in an empty home and folder."""
    return Cli(
        tmp_path,
        THYMA_URL=team.url,
        THYMA_TOKEN=team.owner.token,
        THYMA_PROJECT=team.project.public_id,
    )


@pytest.fixture(scope="module")
def server_environment(services, database):
    """What a separate server process needs to share the tests' database and Redis."""
    return clean_environment(
        THYMA_HOME="/nonexistent/thyma-tests",
        THYMA_SECRET_KEY="a-key-for-tests",
        DATABASE_URL=services.database_url,
        REDIS_URL=services.redis_url,
    )


@pytest.fixture
def start_worker(server_environment, tmp_path):
    """Starts real Celery workers. `send_job` gives them work."""
    workers = []

    def start(**environment):
        command = [
            sys.executable,
            "-m",
            "celery",
            "-A",
            "thyma_web.celery",
            "worker",
            "--pool=solo",
        ]
        quiet = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
        with (tmp_path / "worker.log").open("a") as log:
            workers.append(
                subprocess.Popen(
                    command + quiet, env=server_environment | environment, stdout=log, stderr=log
                )
            )
        return workers[-1]

    yield start
    for worker in workers:
        worker.kill()
        worker.wait()


@pytest.fixture
def send_job(services):
    """Puts a task on the real Redis queue, as beat does."""
    from celery import Celery

    broker = broker_url(services.redis_url)
    with Celery(broker=broker, set_as_current=False) as sender:
        yield partial(sender.send_task, queue=settings.CELERY_TASK_DEFAULT_QUEUE)
