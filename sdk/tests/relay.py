"""A proxy in front of the server, which fails as a test tells it to."""

import threading
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

LOSE_REPLY = "lose the reply"
CUT_REPLY = "cut the reply short"
HANG = "hang"


class Relay(ThreadingHTTPServer):
    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), Handler)
        self.upstream = upstream.removeprefix("http://")
        self.url = f"http://127.0.0.1:{self.server_port}"
        # One for each coming request: a constant above, or the status and body of a reply.
        self.faults = []
        self.paths = []
        self.stopped = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *exception):
        self.stopped.set()
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.paths.append(self.path)
        fault = self.server.faults.pop(0) if self.server.faults else None
        if fault == HANG:
            self.server.stopped.wait()
            return
        status, content = fault if isinstance(fault, tuple) else self.forward(body)
        if fault != LOSE_REPLY:
            self.send_response(status)
            self.send_header("Content-Length", len(content))
            if status == 307:
                self.send_header("Location", f"{self.server.url}/sign-in")
            self.end_headers()
            self.wfile.write(content[:-5] if fault == CUT_REPLY else content)

    def forward(self, body):
        connection = HTTPConnection(self.server.upstream)
        connection.request(self.command, self.path, body, dict(self.headers))
        with connection.getresponse() as response:
            reply = response.status, response.read()
        connection.close()
        return reply

    do_GET = do_POST = do_PATCH = do_DELETE = relay  # noqa: N815

    def log_message(self, *arguments):
        pass
