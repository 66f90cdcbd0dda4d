"""Choosing a command's server, token and project, and recording where each choice came from."""

import os
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

from thyma.client import config, refused_token
from thyma.client.config import Server
from thyma.client.http import Api, Refused, is_private_channel, normalise_url, segment
from thyma.client.project_file import RELATIVE_PATH, ProjectFile, find_project_file, worktree_of
from thyma.client.records import short_digest
from thyma.shared.errors import ThymaError, Unreachable
from thyma.shared.json_type import Json
from thyma.shared.text import ids

DEFAULT_SOURCE = "this machine's default"


def setting(name: str, environment: Mapping[str, str] = os.environ) -> str | None:
    return environment.get(name, "").strip() or None


def header_value(text: str) -> str:
    return quote(text, safe="", errors="surrogateescape")


@dataclass(frozen=True)
class Target:
    """A command's server and project, resolved without any network request."""

    folder: Path
    environment: Mapping[str, str]
    server: Server
    source: str
    # The project's name or ID, and where that came from.
    named_project: tuple[str, str] | None
    # Seconds to wait for each reply. Set by callers that have an offline fallback.
    timeout: float | None = None

    def setting(self, name: str) -> str | None:
        return setting(name, self.environment)

    @property
    def project(self) -> str | None:
        """None if only the server knows which project the token belongs to."""
        if self.named_project:
            return self.named_project[0]
        return None if self.setting("THYMA_TOKEN") else self.server.project

    @property
    def token(self) -> str:
        return self.setting("THYMA_TOKEN") or self.server.token_for(self.project)

    @cached_property
    def account(self) -> str:
        """A digest of the server and any THYMA_TOKEN, used in local file names."""
        server = config.LOCAL if self.server.is_local else self.server.url
        return short_digest(server, self.setting("THYMA_TOKEN"))

    @cached_property
    def worktree(self) -> Path:
        return worktree_of(self.folder)

    def connect(self, *, autostart: bool = True) -> "Connection":
        return Connection(self, autostart=autostart)


class Connection(Api):
    def __init__(self, target: Target, *, autostart: bool) -> None:
        server = target.server
        if server.is_local:
            server = _running_local_server(server, autostart)
        token = target.setting("THYMA_TOKEN") or server.token_for(target.project)
        if not token:
            raise ThymaError(
                f"This machine has no token for {server.url}. "
                f"Run `thyma login {shlex.quote(server.url)}`, or set THYMA_TOKEN.",
                code="missing_token",
            )
        require_safe_channel(server, target.environment)
        if not target.setting("THYMA_TOKEN"):
            token = _paired_token_by_current_name(target) or token
        self._own_token = token
        super().__init__(
            server.url,
            token,
            restart=_restart_local_stack if server.is_local and autostart else None,
        )
        self.server = server
        self.source = target.source
        self.target = target
        self.timeout = target.timeout
        self.set_identity(target.setting("THYMA_AGENT"), target.setting("THYMA_SESSION"))

    def set_identity(self, agent: str | None, session: str | None) -> None:
        for header, value in (("Thyma-Agent", agent), ("Thyma-Session", session)):
            if value:
                self.headers[header] = header_value(value)

    @cached_property
    def project(self) -> tuple[str, str]:
        """The project's name or ID, and where that came from."""
        if self.target.named_project:
            return self.target.named_project
        default = self.server.project
        if default and not self.target.setting("THYMA_TOKEN"):
            return default, DEFAULT_SOURCE
        reachable = [project["id"] for project in self.get("/projects")["projects"]]
        if len(reachable) == 1:
            return reachable[0], "the token's only project"
        if default and default in reachable:
            return default, DEFAULT_SOURCE
        raise ThymaError(
            "No project is chosen. Pass --project, set THYMA_PROJECT, or run `thyma init`. "
            "`thyma project list` shows yours.",
            code="no_project",
        )

    def project_path(self, *segments: str) -> str:
        return "/projects/" + "/".join(segment(each) for each in (self.project[0], *segments))

    def is_on_free(self) -> bool:
        return bool(self.get(self.project_path())["plan"] == "free")

    def _error_message(self, reply: Json) -> str:
        if reply["code"] == "project_not_found":
            return self._explain_missing_project(reply["message"])
        if reply["code"] not in refused_token.CAUSES:
            return super()._error_message(reply)
        return refused_token.explain(
            reply,
            self.server,
            is_from_environment=bool(self.target.setting("THYMA_TOKEN")),
            is_for_tools=self.headers["Authorization"] != f"Bearer {self._own_token}",
        )

    def _explain_missing_project(self, message: str) -> str:
        """If the missing project is one that the user did not type, say what chose it."""
        project, source = self.target.named_project or (self.server.project, DEFAULT_SOURCE)
        if not project or project not in message:
            return message
        missing = f"names the project {project}, which you do not have at {self.url}."
        if source == DEFAULT_SOURCE:
            return (
                f"This machine's default {missing} It may have been deleted. "
                "To choose another, run `thyma project use NAME`."
            )
        if source.endswith(str(RELATIVE_PATH)):
            return (
                f"{source} {missing} If it was deleted, run `thyma init NAME` to use another. If "
                "it is a teammate's, ask them to run `thyma invite`. If it is yours on another "
                "machine, run `thyma pair URL`."
            )
        return message


def paired_projects(server: Server, timeout: float | None = None) -> Iterator[tuple[Json, str]]:
    """Each project that a pairing of this machine still reaches, as it is now, and its token."""
    for project_id, pairing in server.paired.items():
        api = Api(server.url, pairing["token"])
        api.timeout = timeout
        with suppress(Refused):
            yield api.get(f"/projects/{segment(project_id)}"), pairing["token"]


def _paired_token_by_current_name(target: Target) -> str | None:
    """Since it was paired, a project may have been renamed, and another may have taken its name."""
    server, name = target.server, (target.project or "").lower()
    tokens = {server.token, *(pairing["token"] for pairing in server.paired.values())}
    if len(tokens) == 1 or not name or name.startswith(ids.PROJECT):
        return None
    # The caller's own request reports an outage, or falls back on the spool or the local copy.
    with suppress(Unreachable):
        for project, token in paired_projects(server, target.timeout):
            if project["name"].lower() == name:
                return token
    return None


def require_safe_channel(server: Server, environment: Mapping[str, str] = os.environ) -> None:
    allowed = server.is_local or server.allow_http
    allowed = allowed or setting("THYMA_ALLOW_HTTP", environment) == "1"
    if not (allowed or is_private_channel(server.url)):
        raise ThymaError(
            f"{server.url} is plain HTTP, so anyone on the network could read the token. "
            "Use HTTPS or an SSH tunnel. To send it anyway, connect with --allow-http, "
            "or set THYMA_ALLOW_HTTP=1.",
            code="insecure_connection",
        )


def _restart_local_stack() -> bool:
    from thyma.stack.lifecycle import restart_if_stopped

    return restart_if_stopped()


def locate(
    folder: Path,
    environment: Mapping[str, str],
    *,
    project: str | None = None,
    use_project_file: bool = True,
) -> Target:
    """The folder and environment are arguments because the daemon serves many callers."""
    file = find_project_file(folder) if use_project_file else None
    server, source = _choose_server(file, environment)
    choices = (
        (project, "--project"),
        (setting("THYMA_PROJECT", environment), "THYMA_PROJECT"),
        (file.project_id, str(file.path)) if file else (None, ""),
    )
    named = next(((name, origin) for name, origin in choices if name is not None), None)
    return Target(folder, environment, server, source, named)


def _choose_server(file: ProjectFile | None, environment: Mapping[str, str]) -> tuple[Server, str]:
    if url_from_env := setting("THYMA_URL", environment):
        url = normalise_url(url_from_env, "THYMA_URL")
        return config.server_at(url) or Server(url, token=""), "THYMA_URL"
    # A pairing wins over the file's URL, which may differ here because of a tunnel or proxy.
    if file and (server := config.server_paired_for(file.project_id)):
        return server, str(file.path)
    if file and file.server:
        try:
            url = normalise_url(file.server)
        except ThymaError as error:
            raise ThymaError(f"The server in {file.path}: {error.message}") from None
        # A cloned repository can name any host, so only a known server is contacted.
        if server := config.server_at(url):
            return server, str(file.path)
        raise ThymaError(
            f"{file.path} names the server {url}, which this machine is not connected to. "
            "To join its team, ask an owner to run `thyma invite`. If you have an account there, "
            f"run `thyma login {shlex.quote(url)}` with a token, "
            f"or on Pro, `thyma pair {shlex.quote(url)}`.",
            code="unknown_server",
        )
    if file and (server := config.local_server()):
        return server, str(file.path)
    if server := config.default_server():
        return server, DEFAULT_SOURCE
    raise Unreachable(
        "This machine has no Thyma server yet. "
        "Start one with `thyma up`, or connect to one with `thyma login URL`. "
        "To join a teammate's, ask them to run `thyma invite`."
    )


def _running_local_server(server: Server, autostart: bool) -> Server:
    """While the stack is down another process may own its port, so no token is sent there."""
    from thyma.stack.status import is_running

    if is_running():
        return server
    if autostart and _restart_local_stack():
        return config.local_server() or server
    raise Unreachable(f"Thyma is not running at {server.url}. Start it with `thyma up`.")
