"""Two web processes and two workers, started as the Dockerfile and compose.yaml say."""

import json
import re
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import psycopg
import pytest
import yaml
from celery import Celery

from tests import ROOT
from tests.inbox.mail import events, messages_in
from tests.support.clients import Api, clean_environment, ok, refusal, wait_for
from tests.support.services import self_removing_folder
from tests.thyma.stack.test_external import new_database
from thyma.shared.home import cache_dir
from thyma_web.operations.broker import broker_url

DOCKERFILE = (ROOT / "Dockerfile").read_text().replace("\\\n", "")
SERVICES = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]
METRICS = {"Authorization": "Bearer a-token-for-metrics"}


def instruction(name):
    return re.findall(rf"^{name} (.*)", DOCKERFILE, flags=re.M)


class Cluster:
    def __init__(self, folder, services, cleanup):
        self.folder, self._cleanup, self._processes = folder, cleanup, {}
        self.database_url = new_database(services, "cluster")
        self.redis_url = f"{services.redis_url}?db=5"
        self.environment = clean_environment(
            THYMA_HOME=str(folder / "no-home"),
            THYMA_SECRET_KEY="abcdefghij0123456789" * 3,
            THYMA_METRICS_TOKEN=METRICS["Authorization"].split()[1],
            THYMA_PUBLIC_URL="https://thyma.test",
            THYMA_TRUSTED_PROXIES="1",
            THYMA_LOG_LEVEL="info",
            DATABASE_URL=self.database_url,
            REDIS_URL=self.redis_url,
        )
        self._build()
        with socket.socket() as one, socket.socket() as other:
            for each in (one, other):
                each.bind(("127.0.0.1", 0))
            self.ports = [str(each.getsockname()[1]) for each in (one, other)]
        self.urls = [f"http://127.0.0.1:{port}" for port in self.ports]
        for port in self.ports:  # At once, on an empty database.
            self._start(f"web-{port}", self.local(instruction("CMD")[0], port))
        for url in self.urls:
            wait_for(lambda url=url: self._is_ready(url), 400)
        for name in ("worker-1", "worker-2", "beat"):
            self._start(name, SERVICES[name.split("-")[0]]["command"])
        self.access = json.loads(self.manage("prepare_local"))

    def _build(self):
        """The image's own commands, with its /opt/thyma in a folder of ours."""
        source = self.folder / "source"
        source.mkdir()
        for name in re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), flags=re.M):
            (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
        shutil.copytree(cache_dir() / "models", self.folder / "cache/models")
        building, running = (
            dict(pair.split("=") for pair in self._here(line).split())
            for line in instruction("ENV")
        )
        # Compiling every dependency would take longer than all the tests.
        quick = {"PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin", "PIP_NO_COMPILE": "0"}
        del building["PIP_NO_CACHE_DIR"]
        install = self._here(instruction("RUN")[0])
        subprocess.run(
            install, shell=True, cwd=source, env=clean_environment(**building, **quick), check=True
        )
        shutil.rmtree(source)
        self.environment |= running | {"PATH": running["PATH"].replace("$PATH", "/usr/bin:/bin")}

    def _here(self, text):
        for name, default in (each.split("=") for each in instruction("ARG")):
            text = text.replace(f"${name}", default)
        return text.replace("/opt/thyma", str(self.folder))

    @staticmethod
    def local(command, port):
        return json.loads(command.replace("0.0.0.0", "127.0.0.1").replace("8470", port))

    def _start(self, name, command):
        log = self._cleanup.enter_context((self.folder / f"{name}.log").open("w"))
        process = subprocess.Popen(command, env=self.environment, cwd="/", stdout=log, stderr=log)
        self._processes[name] = process
        self._cleanup.callback(process.wait)
        self._cleanup.callback(process.kill)

    def _is_ready(self, url):
        for name, process in self._processes.items():
            assert process.poll() is None, (self.folder / f"{name}.log").read_text()
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/readyz", trust_env=False).status_code == 200

    def manage(self, *words):
        command = ["python", "-P", "-m", "thyma_web.manage", *words]
        return subprocess.check_output(command, env=self.environment, cwd="/", input="", text=True)


@pytest.fixture(scope="module")
def cluster(services, database):
    with self_removing_folder() as (folder, _), ExitStack() as cleanup:
        yield Cluster(folder, services, cleanup)


@pytest.fixture
def both(cluster):
    with ExitStack() as clients:
        token = cluster.access["token"]
        yield [clients.enter_context(Api(url, token, "default")) for url in cluster.urls]


def test_the_image_is_healthy_has_its_model_and_passes_the_deployment_check(cluster, both):
    check = instruction("HEALTHCHECK")[0].partition("CMD ")[2]
    subprocess.run(cluster.local(check, cluster.ports[0]), env=cluster.environment, check=True)
    assert ok(both[0].get("/status"))["search"]["mode"] == "hybrid"
    assert "no issues" in cluster.manage("check", "--deploy", "--fail-level=WARNING")


def test_a_write_is_seen_everywhere_and_its_retry_elsewhere_acts_once(both):
    body, key = (
        {"agent": "ops", "type": "semantic", "text": "Wombats nap"},
        {"Idempotency-Key": "k"},
    )
    assert both[1].recall("ops", "wombats") == []
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda api: ok(api.post("memories", json=body, headers=key)), both * 4))
    assert [[m["times_written"] for m in api.recall("ops", "wombats")] for api in both] == [
        [1],
        [1],
    ]


def test_a_stream_on_one_server_gets_a_message_sent_to_the_other(both):
    ok(both[0].post("agents", json={"name": "listener"}))
    with both[0].stream("GET", "inbox/stream", params={"agent": "listener"}) as stream:
        ok(both[1].post("messages", json={"to": "listener", "text": "Hello", "from": "ops"}))
        assert next(messages_in(events(stream)))["text"] == "Hello"


def test_a_plan_changes_everywhere_at_once(cluster, both):
    def set_plan(plan):
        as_admin = {"THYMA_URL": cluster.urls[0], "THYMA_TOKEN": cluster.access["token"]}
        command = ["thyma", "admin", "plan", "default", plan]
        subprocess.run(command, env=cluster.environment | as_admin, cwd="/", check=True)

    fact = {"agent": "ops", "type": "semantic", "text": "Needs Pro"}
    set_plan("free")
    assert refusal(both[1].post("memories", json=fact)) == (402, "pro_required")
    set_plan("pro")
    ok(both[1].post("memories", json=fact))


def test_one_throttle_counts_for_both_by_the_address_that_the_proxy_saw(both):
    def guess(n, address):
        headers = {"Authorization": "Bearer thyma_x", "X-Forwarded-For": f"::{n}, {address}"}
        return both[n % 2].get("/whoami", headers=headers).status_code

    assert [guess(n, "192.0.2.1") for n in range(21)] == [401] * 20 + [429]
    assert guess(0, "192.0.2.2") == 401


def test_behind_a_tls_proxy_pages_and_cookies_are_secure(cluster, both):
    proxied = {"Host": "thyma.test", "X-Forwarded-Proto": "https"}
    path = ok(both[0].post("/sign-in-links", json={}, headers=proxied))["path"]
    with httpx.Client(trust_env=False) as browser:
        signed_in = browser.get(cluster.urls[1] + path, headers=proxied)
        assert "Secure" in signed_in.headers["Set-Cookie"]
        assert "Strict-Transport-Security" in signed_in.headers
        plain = browser.get(f"{cluster.urls[0]}/sign-in", headers={"Host": "thyma.test"})
        assert plain.headers["Location"] == "https://thyma.test/sign-in"
        assert browser.get(f"{cluster.urls[0]}/static/thyma/base.css", headers=proxied).is_success


def test_a_job_that_both_workers_are_offered_runs_once(cluster):
    task = "thyma_web.tasks.delete_expired_rows"
    with (
        psycopg.connect(cluster.database_url, autocommit=True) as database,
        Celery(broker=broker_url(cluster.redis_url), set_as_current=False) as sender,
    ):
        # Each offer that a worker takes leaves a row, with the time of the latest start.
        database.execute("""
            CREATE TABLE seen (started_at timestamptz);
            CREATE FUNCTION see() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                INSERT INTO seen VALUES (NEW.started_at); PERFORM pg_sleep(0.1); RETURN NEW;
            END $$;
            CREATE TRIGGER see AFTER INSERT OR UPDATE OF received_at ON thyma_web_jobrecord
            FOR EACH ROW WHEN (NEW.task LIKE '%delete_expired_rows') EXECUTE FUNCTION see();
        """)
        for _ in range(10):
            sender.send_task(task, queue="thyma", kwargs={"only_if_due": True})
        wait_for(lambda: database.execute("SELECT FROM seen").rowcount >= 10)
        assert database.execute("SELECT count(DISTINCT started_at) FROM seen").fetchone() == (1,)


def test_logs_are_json_without_text_or_tokens(cluster, both):
    both[0].learn("ops", "The quillon is under the mat")
    both[0].get("memories/quillon", params={"q": "quillon"})
    lines = [line for log in cluster.folder.glob("*.log") for line in log.read_text().splitlines()]
    routes = {json.loads(line).get("route") for line in lines if line.startswith("{")}
    assert "/api/v1/projects/<project>/memories" in routes
    assert [line for line in lines if not line.startswith("{")] == []
    assert not [line for line in lines if "quillon" in line or cluster.access["token"] in line]
    scraped = httpx.get(f"{cluster.urls[0]}/metrics", headers=METRICS, trust_env=False).text
    assert "thyma_database_up 1.0" in scraped
    assert "quillon" not in scraped
