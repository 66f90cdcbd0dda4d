"""A client that stalls in an upload or a download does not keep a web thread."""

import itertools
import socket
import threading
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import pytest
from django.conf import settings

from thyma.shared.text.limits import REQUEST_BYTES
from thyma_web.api import transfer


@pytest.fixture
def short_deadline(monkeypatch):
    monkeypatch.setattr(settings, "WAIT_SECONDS", 1)


@contextmanager
def stalled(api, server_url, method, path, rest="\r\n"):
    address = urlsplit(server_url)
    with socket.create_connection((address.hostname, address.port), timeout=8) as raw:
        raw.sendall(
            f"{method} /api/v1/projects/{api.project_id}/{path} HTTP/1.1\r\n"
            f"Host: localhost\r\nAuthorization: Bearer {api.token}\r\n{rest}".encode()
        )
        yield raw


def half_an_upload(api, server_url, length=100):
    rest = f'Content-Type: application/json\r\nContent-Length: {length}\r\n\r\n{{"agent":'
    return stalled(api, server_url, "POST", "memories", rest)


def test_stalled_uploads_take_no_thread(api, server_url):
    api.timeout = 8
    with ExitStack() as uploads:
        for _ in range(settings.WEB_THREADS + 1):
            uploads.enter_context(half_an_upload(api, server_url))
        api.learn("ops", "Acme pays Net-30")
        assert api.texts("ops") == ["Acme pays Net-30"]


@pytest.mark.parametrize(("length", "status"), [(100, b"408"), (REQUEST_BYTES + 1, b"413")])
def test_a_stalled_upload_is_refused(api, server_url, short_deadline, length, status):
    with half_an_upload(api, server_url, length) as raw:
        assert raw.recv(4096).split()[1] == status


def test_a_stalled_download_frees_its_thread_and_is_visibly_cut_short(
    api, server_url, short_deadline, monkeypatch
):
    finished = threading.Event()

    def more_than_the_socket_buffers_hold(actor):
        yield from itertools.repeat("x" * 1_000_000, 60)
        finished.set()

    monkeypatch.setattr(transfer, "export_project", more_than_the_socket_buffers_hold)
    with stalled(api, server_url, "GET", "export") as raw:
        assert finished.wait(8)
        reply = raw.makefile("rb").read()
    assert reply.startswith(b"HTTP/1.1 200")
    assert not reply.endswith(b"0\r\n\r\n")
