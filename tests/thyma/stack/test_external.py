import json
import shutil
import socket
import subprocess
from urllib.parse import urlsplit

import httpx
import kombu
import psycopg
import pytest
import redis

from tests.support.clients import wait_for
from tests.thyma.stack.homes import wait_until_gone
from thyma.stack import programs
from thyma_web.operations.broker import broker_url


def new_database(services, name, options=""):
    with psycopg.connect(services.database_url, autocommit=True) as database:
        database.execute(f"CREATE DATABASE {name} {options}")
    return services.database_url.replace("/thyma?", f"/{name}?")


def test_the_users_own_servers_are_used_and_remembered(home, services, tmp_path):
    cache = tmp_path / "cache"
    home.environment |= {"THYMA_CACHE": str(cache), "HF_HUB_OFFLINE": "1"}
    urls = {"DATABASE_URL": new_database(services, "own")}
    # One comes from the file and one from the environment.
    home.path.mkdir(mode=0o700)
    (home.path / "server.json").write_text(json.dumps({"REDIS_URL": f"{services.redis_url}?db=9"}))
    others = redis.Redis.from_url(f"{services.redis_url}?db=9")
    others.lpush("celery", "another app's task")
    foreground = home.spawn("up", "--port", "0", "--host", "127.0.0.2", **urls)
    url = foreground.stdout.readline().split()[-1]
    assert urlsplit(url).hostname == "127.0.0.2"
    assert httpx.get(f"{url}/healthz", trust_env=False).status_code == 200
    assert home.json("status")["search"]["mode"] == "keyword"
    assert home.pids().keys() == {"supervisor", "web", "worker", "beat"}
    assert not (cache / "packages").exists()

    processes = home.all_processes()
    foreground.kill()
    foreground.communicate()
    wait_until_gone(processes)
    edit = {"THYMA_PUBLIC_URL": "https://thyma.test"}
    (home.path / "server.json").write_text(json.dumps(home.settings() | edit))
    home.run("learn", "clerk", "Invoices go out on Tuesdays")
    with psycopg.connect(urls["DATABASE_URL"]) as database:
        assert database.execute("SELECT count(*) FROM memories_memory").fetchone() == (1,)
    assert edit.items() <= home.settings().items(), "a restart must keep the edit"
    home.run("down")
    assert home.json("up", "--detach")["redis"] != "embedded"
    assert edit.items() <= home.settings().items()
    with others:
        wait_for(lambda: others.exists("_kombu.binding.thyma"))
        assert others.llen("celery") == 1

    processes = home.all_processes()
    shutil.rmtree(home.path)
    wait_until_gone(processes)


@pytest.mark.parametrize("suffix", ["", "?db=7"])
def test_celery_and_redis_read_a_url_as_the_same_database(services, suffix):
    url, queue = services.redis_url + suffix, f"queue{suffix}"
    with kombu.Connection(broker_url(url)) as broker, redis.Redis.from_url(url) as client:
        broker.SimpleQueue(queue).put("job")
        assert client.llen(queue) == 1


@pytest.mark.parametrize("url", ["redis://cache/7", "redis://cache?db=7", "rediss://cache/1?db=7"])
def test_a_redis_database_may_be_named_in_the_path_or_the_query(url):
    assert kombu.Connection(broker_url(url)).virtual_host == "7"


@pytest.fixture
def tls_redis(tmp_path):
    """A real Redis whose self-signed certificate names 127.0.0.1, but not localhost."""
    installed = programs.ensure_installed()
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext"
    files = ["-keyout", key, "-out", certificate]
    openssl = [installed / "openssl", *request.split(), "subjectAltName=IP:127.0.0.1", *files]
    subprocess.run(openssl, check=True, capture_output=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--bind 127.0.0.1 --port 0 --tls-port {port} --tls-auth-clients no".split()
    files = ["--tls-key-file", key, "--tls-cert-file", certificate]
    command = [installed / "redis-server", *options, *files]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, env={}) as server:
        try:
            assert any(b"Ready to accept" in line for line in server.stdout)
            yield port, certificate
        finally:
            server.kill()


def test_celery_checks_the_certificate_of_a_redis(tls_redis, monkeypatch):
    port, certificate = tls_redis

    def connect(host, query=""):
        with kombu.Connection(broker_url(f"rediss://{host}:{port}?{query}")) as broker:
            return broker.channel().client.ping()

    for query in ("", "ssl_cert_reqs=requird"):
        with pytest.raises(redis.ConnectionError, match="certificate verify failed"):
            connect("127.0.0.1", query)
    with pytest.raises(redis.ConnectionError, match="Hostname mismatch"):
        connect("localhost", f"ssl_ca_certs={certificate}")
    assert connect("127.0.0.1", f"ssl_ca_certs={certificate}")
    assert connect("localhost", "ssl_cert_reqs=none")
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert connect("127.0.0.1")


def test_another_programs_database_is_left_alone(home, services):
    url = new_database(services, "shop")
    with psycopg.connect(url, autocommit=True) as database:
        database.execute("CREATE TABLE orders ()")
        refused = home.run("up", "--port", "0", DATABASE_URL=url, expect=1)
        assert "another program's tables, such as orders" in refused.stderr
        tables = database.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        assert tables.fetchall() == [("orders",)]


def test_a_role_that_may_not_create_pgvector_is_told_what_to_ask_for(home, services):
    with psycopg.connect(services.database_url, autocommit=True) as server:
        server.execute("CREATE ROLE tenant NOLOGIN")
    url = new_database(services, "rented", "OWNER tenant")
    as_tenant = f"{url}&options=-crole%3Dtenant"
    refused = home.run("up", "--port", "0", DATABASE_URL=as_tenant, expect=1)
    assert "superuser run `CREATE EXTENSION vector`" in refused.stderr
    with psycopg.connect(url, autocommit=True) as database:
        assert database.execute("SELECT to_regclass('django_migrations')").fetchone() == (None,)
        database.execute("CREATE EXTENSION vector")
    home.run("up", "--detach", "--port", "0", DATABASE_URL=as_tenant)
    home.run("learn", "clerk", "Invoices go out on Tuesdays")
    assert "Tuesdays" in home.run("recall", "clerk", "invoices").stdout


def test_a_database_that_cannot_hold_every_letter_is_refused(home, services):
    latin1 = "TEMPLATE template0 ENCODING LATIN1 LOCALE 'C' LOCALE_PROVIDER libc"
    url = new_database(services, "plain", latin1)
    assert "not UTF-8" in home.run("up", "--port", "0", DATABASE_URL=url, expect=1).stderr


@pytest.mark.parametrize(
    ("name", "url", "cause"),
    [
        ("DATABASE_URL", "postgres://me:hunter2/@127.0.0.1:{port}/db", "malformed"),
        ("DATABASE_URL", "mysql://me:hunter2@127.0.0.1:{port}/db", "postgres://"),
        ("REDIS_URL", "redis://:hunter2@127.0.0.1:{port}", "refused"),
    ],
)
def test_an_unusable_url_is_named_without_its_password_and_not_remembered(
    home, dead_port, name, url, cause
):
    message = home.run("up", "--port", "0", expect=1, **{name: url.format(port=dead_port)}).stderr
    assert name in message
    assert cause in message
    assert not any("hunter2" in path.read_text() for path in home.path.rglob("*") if path.is_file())
    assert "hunter2" not in message
