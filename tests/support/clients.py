"""How tests reach Thyma: over HTTP with a token, or through the `thyma` executable."""

import json
import os
import ssl
import subprocess
import sys
import time
import uuid
from pathlib import Path

import httpx

from projects.access import Caller
from projects.models import LicenceSource, User
from projects.tokens import create_token
from projects.writes import create_project

THYMA = Path(sys.executable).with_name("thyma")
NEEDS_PRO = "needs Thyma Pro (free for eligible public repositories)"
# Loading the certificate store for each client would take longer than most tests do.
NO_CERTIFICATES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def wait_for(condition, seconds=60):
    started = time.monotonic()
    while not (result := condition()):
        waited = time.monotonic() - started
        assert waited < seconds, "gave up waiting"
        # Many conditions are requests, which take processor time from what is awaited.
        time.sleep(min(0.02 + waited / 10, 0.2))
    return result


def clean_environment(**values):
    dropped = ("THYMA_", "DATABASE_URL", "REDIS_URL", "DJANGO_", "PYTHONDONTWRITEBYTECODE")
    kept = {k: v for k, v in os.environ.items() if k == "THYMA_CACHE" or not k.startswith(dropped)}
    # No server that a test starts may reach for the live forges.
    # A test that wants the daemon turns it on, and stops it afterwards.
    return kept | {"THYMA_FORGES": "none", "THYMA_DAEMON": "off"} | values


def ok(response):
    assert response.status_code == 200, response.text
    return response.json()


def refusal(response):
    """The status and code of an error, which always has a message too."""
    body = response.json()
    assert body.get("message"), response.text
    return response.status_code, body["code"]


class Api(httpx.Client):
    """A path such as "memories" is inside the project; "/tokens" is at the API's root."""

    def __init__(self, url, token, project_id):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        super().__init__(headers=headers, timeout=60, trust_env=False, verify=NO_CERTIFICATES)
        self.token = token
        self.root = f"{url}/api/v1"
        self.project_id = project_id

    def build_request(self, method, url, **options):
        inside = "" if url.startswith("/") else f"/projects/{self.project_id}/"
        return super().build_request(method, f"{self.root}{inside}{url}", **options)

    def write(self, agent, memory_type, **fields):
        return ok(self.post("memories", json={"agent": agent, "type": memory_type, **fields}))

    def learn(self, agent, text, **fields):
        return self.write(agent, "semantic", text=text, **fields)

    def observe(self, agent, text, **fields):
        return self.write(agent, "episodic", text=text, **fields)

    def practice(self, agent, when, then, **fields):
        return self.write(agent, "procedural", when=when, then=then, **fields)

    def note(self, agent, title, text, **fields):
        return self.write(agent, "note", title=title, text=text, **fields)

    def learn_all(self, agent, texts, memory_type="semantic", **fields):
        batch = [{"agent": agent, "type": memory_type, "text": text, **fields} for text in texts]
        return ok(self.post("memories/batch", json={"memories": batch}))

    def context(self, agent, task, **fields):
        return ok(self.post("context", json={"agent": agent, "task": task, **fields}))

    def recall(self, agent, query, **fields):
        return ok(self.post("recall", json={"agent": agent, "query": query, **fields}))["memories"]

    def open(self, memory):
        return ok(self.get(f"memories/{memory['id']}"))

    def edit(self, memory, **fields):
        body = {"version": self.open(memory)["version"], **fields}
        return ok(self.patch(f"memories/{memory['id']}", json=body))

    def undo(self, **fields):
        return ok(self.post("undo", json=fields))

    def export(self, agent, **query):
        response = self.get(f"agents/{agent}/export", params=query)
        assert response.status_code == 200, response.text
        return [json.loads(line) for line in response.text.splitlines()]

    def texts(self, agent):
        return [memory["text"] for memory in self.export(agent)]


def new_user(**fields):
    return User.objects.create_user(f"person-{uuid.uuid4().hex[:10]}", **fields)


class Team:
    """A project on Pro. `user` owns it, and `owner` is that person's own token."""

    def __init__(self, url):
        self.url = url
        self._clients = []
        self.user = new_user()
        self.project = create_project(Caller(user=self.user), f"shop-{uuid.uuid4().hex[:10]}")
        self.upgrade()
        self.owner = self.client(create_token(Caller(user=self.user)).secret)

    def client(self, token):
        self._clients.append(Api(self.url, token, self.project.public_id))
        return self._clients[-1]

    def narrowed(self, **scope):
        body = {"project": self.project.public_id, **scope}
        return self.client(ok(self.owner.post("/tokens", json=body))["token"])

    def add_user(self, role):
        user = new_user()
        self.project.memberships.create(user=user, role=role)
        return user

    def member(self, role="member"):
        return self.client(create_token(Caller(user=self.add_user(role))).secret)

    def downgrade(self):
        self.project.licences.all().delete()

    def upgrade(self, **licence):
        return self.project.licences.create(source=LicenceSource.ADMIN, **licence)

    def close(self):
        for client in self._clients:
            client.close()


class Cli:
    def __init__(self, folder, **environment):
        self.folder = folder / "work"
        self.folder.mkdir(parents=True, exist_ok=True)
        self.home = folder / "home"
        self.environment = clean_environment(THYMA_HOME=str(self.home), **environment)

    def run(self, *words, exit_code=0, stdin=b"", cwd=None, **environment):
        done = subprocess.run(
            [THYMA, *words],
            input=stdin.encode() if isinstance(stdin, str) else stdin,
            capture_output=True,
            cwd=cwd or self.folder,
            env=self.environment | environment,
            timeout=120,
        )
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == exit_code, done.stdout + done.stderr
        return done

    def __call__(self, *words, **options):
        return self.run(*words, **options).stdout

    def json(self, *words, **options):
        return json.loads(self(*words, "--json", **options))

    def fails(self, *words, exit_code=1, **options):
        return self.run(*words, exit_code=exit_code, **options).stderr
