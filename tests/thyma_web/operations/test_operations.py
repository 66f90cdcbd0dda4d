"""What an operator relies on, as far as it needs no stack of its own. See also tests/faults."""

import hashlib
import json
import logging
import subprocess
import sys
import zipfile

import httpx
import pytest
from django.db import connection
from django.test import RequestFactory
from django.urls import resolve

from tests.support.clients import NO_CERTIFICATES, clean_environment, refusal
from thyma.client.http import Api, Refused
from thyma.shared.errors import ThymaError
from thyma.stack import backup_file
from thyma_web.operations.logs import JsonFormatter, replace_path_with_route


def get(url, **headers):
    return httpx.get(url, headers=headers, trust_env=False, verify=NO_CERTIFICATES)


def test_ready_means_that_the_tables_are_current(server_url, monkeypatch):
    monkeypatch.setattr("thyma_web.operations.monitoring._has_seen_current_schema", False)
    with connection.cursor() as cursor:
        cursor.execute("UPDATE django_migrations SET app = 'hidden' WHERE app = 'sessions'")
        behind = get(f"{server_url}/readyz")
        cursor.execute("UPDATE django_migrations SET app = 'sessions' WHERE app = 'hidden'")
    assert (behind.status_code, behind.json()) == (503, {"status": "migrations_pending"})
    assert get(f"{server_url}/readyz").status_code == 200


def test_metrics_need_their_own_token_and_name_no_project(team, api, settings):
    url = f"{team.url}/metrics"
    assert refusal(get(url)) == (404, "metrics_off")
    settings.METRICS_TOKEN = "a-token-for-metrics"
    assert refusal(get(url, Authorization=f"Bearer {api.token}")) == (401, "invalid_token")
    api.get("agents")
    scraped = get(url, Authorization="Bearer a-token-for-metrics").text
    assert 'route="/api/v1/projects/<project>/agents",status="200"' in scraped
    assert team.project.public_id not in scraped


def test_a_failed_request_is_logged_without_its_path_or_the_errors_text():
    request, typed = RequestFactory().get("/sign-in/hush"), "hush"
    request.resolver_match = resolve(request.path)
    with pytest.raises(KeyError) as caught:
        raise KeyError(typed)
    failure = (caught.type, caught.value, caught.tb)
    record = logging.makeLogRecord({"msg": request.path, "request": request, "exc_info": failure})
    replace_path_with_route(record)
    record.levelname = "ERROR"
    line = JsonFormatter().format(record)
    assert (json.loads(line)["error"], "hush" in line) == ("KeyError", False)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("THYMA_PUBLIC_URL", "thyma.example.com"),
        ("THYMA_ALLOWED_HOSTS", "https://thyma.example.com"),
        ("THYMA_WEB_THREADS", "0"),
        ("THYMA_LOG_FORMAT", "xml"),
        ("THYMA_METRICS_TOKEN", "short"),
        ("REDIS_URL", "localhost:6379"),
    ],
)
def test_a_wrong_setting_stops_the_start_with_its_name(name, value):
    environment = clean_environment(THYMA_HOME="/nonexistent", **{name: value})
    command = [sys.executable, "-m", "thyma_web.serve", "web"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr.split(" must be ")[0]) == (1, name)


def test_a_misspelt_setting_in_the_file_stops_the_start_in_one_line(tmp_path):
    (tmp_path / "server.json").write_text('{"THYMA_LOGLEVEL": "info"}')
    command = [sys.executable, "-m", "thyma_web.manage", "fetch_model"]
    environment = clean_environment(THYMA_HOME=str(tmp_path))
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (
        1,
        f"THYMA_LOGLEVEL is not a known setting in {tmp_path}/server.json. "
        "Did you mean THYMA_LOG_LEVEL?\n",
    )


def test_releases_that_differ_work_together_or_say_which_to_upgrade(team, api, monkeypatch):
    monkeypatch.setattr("thyma.client.http.__version__", "99.0.0")
    newer = Api(team.url, api.token)
    assert newer.get("/whoami")
    with pytest.raises(Refused, match="upgrade the server"):
        newer.get("/a-route-of-the-future")


def test_a_damaged_or_newer_backup_is_refused(tmp_path):
    path, dump = tmp_path / "backup.zip", b"PGDMP" * 40

    def write(**changed):
        about = {
            "thyma_backup": 1,
            "thyma_version": "0.1.0",
            "sha256": hashlib.sha256(dump).hexdigest(),
        }
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("database.dump", dump)
            archive.writestr("manifest.json", json.dumps(about | changed))
        return path.read_bytes()

    whole, newer = write(), write(thyma_version="99.0.0")
    cases = {
        whole[:-30]: "damaged",
        whole.replace(b"PGDMP", b"PGDMQ", 1): "damaged",
        b"": "damaged",
    }
    for content, cause in (cases | {write(sha256="0"): "damaged", newer: "Upgrade"}).items():
        path.write_bytes(content)
        with pytest.raises(ThymaError, match=cause):
            backup_file.verify(path)
    path.write_bytes(whole)
    assert backup_file.verify(path)["thyma_backup"] == 1
