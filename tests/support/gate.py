"""A relay in front of the test server, which a test can close to make an outage."""

import socket
import threading
from contextlib import suppress
from urllib.parse import urlsplit


class Gate:
    def __init__(self, server_url):
        self._upstream = ("127.0.0.1", urlsplit(server_url).port)
        self.port = 0
        self.loses_replies = False
        self.is_frozen = False
        self._held = []
        self.open()
        self.url = f"http://127.0.0.1:{self.port}"

    def open(self):
        self._listener = socket.create_server(("127.0.0.1", self.port))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, args=[self._listener], daemon=True).start()

    def close(self):
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        for connection in (self._listener, *self._held):
            connection.close()

    def _accept(self, listener):
        with suppress(OSError):
            while client := listener.accept()[0]:
                if self.is_frozen:
                    self._held.append(client)
                    continue
                server = socket.create_connection(self._upstream)
                for ends in ((client, server, False), (server, client, self.loses_replies)):
                    threading.Thread(target=self._copy, args=ends, daemon=True).start()

    def _copy(self, source, sink, loses):
        with source, suppress(OSError):
            while (chunk := source.recv(65536)) and not loses:
                sink.sendall(chunk)
            if loses:
                self.close()
            sink.shutdown(socket.SHUT_RDWR)
