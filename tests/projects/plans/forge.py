"""A forge on loopback, which answers as GitHub's and GitLab's API documentation says."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ROUTES = {
    "github": ("/api/v3/repos/acme/shop", "/contents/.thyma/project.toml"),
    "gitlab": ("/api/v4/projects/acme%2Fshop", "/repository/files/.thyma%2Fproject.toml/raw"),
}
NOT_FOUND = (404, {}, b'{"message": "Not Found"}')


class StandInForge(ThreadingHTTPServer):
    def __init__(self, kind):
        super().__init__(("127.0.0.1", 0), Handler)
        self.kind = kind
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.setting = f"{kind}={self.url}"
        self.repository = f"{self.url}/acme/shop"
        self.public = True
        self.file = None
        # A function of the path, which answers in the forge's place unless it returns None.
        self.intercept = lambda path: None
        self.requests = []
        self.closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def answer(self, path, headers):
        about, file = ROUTES[self.kind]
        if self.public and path == about:
            # GitLab leaves the visibility out of what it tells a stranger.
            more = {"private": False, "visibility": "public"} if self.kind == "github" else {}
            return 200, {}, json.dumps({"id": 7, **more}).encode()
        if self.public and path == about + file and self.file is not None:
            wants_raw = self.kind == "gitlab" or "vnd.github.raw" in headers["Accept"]
            return 200, {}, self.file if wants_raw else b'{"encoding": "base64"}'
        return NOT_FOUND


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        forge = self.server
        forge.requests.append((self.path, self.headers))
        status, headers, body = forge.intercept(self.path) or forge.answer(self.path, self.headers)
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            for chunk in [body] if isinstance(body, bytes) else body:
                self.wfile.write(chunk)

    def log_message(self, *args):
        pass
