"""The options and environment of `thyma up`, saved so that a restart uses the same ones."""

import os
import re
from dataclasses import asdict, dataclass, field, replace
from urllib.parse import urlsplit

from thyma.shared.errors import ThymaError
from thyma.shared.home import cache_dir, home_dir, server_settings_file
from thyma.stack import json_files, paths
from thyma.stack.postgres import URL_PREFIX

FORMAT_VERSION = 1

# These persist from one `up` to the next: forgetting one would look like losing the data.
_PERSISTENT = ("DATABASE_URL", "REDIS_URL", "THYMA_PUBLIC_URL", "THYMA_ALLOWED_HOSTS")
_SCHEMES = {"DATABASE_URL": ("postgres", "postgresql"), "REDIS_URL": ("redis", "rediss", "unix")}
_INHERITED = re.compile(
    r"(THYMA|HF|XDG)_.*|(?i:(https?|all|no)_proxy)|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE"
    r"|PYTHON(PATH|HOME|USERBASE)|(DY)?LD_LIBRARY_PATH|HOME|PATH|TMPDIR"
)
_CLIENT_ONLY = {
    *("THYMA_HOME", "THYMA_URL", "THYMA_TOKEN", "THYMA_PROJECT", "THYMA_AGENT"),
    *("THYMA_SESSION", "THYMA_ALLOW_HTTP"),
}


@dataclass(frozen=True)
class Launch:
    host: str = "127.0.0.1"
    port: int | None = None
    settings: dict[str, str] = field(default_factory=dict)
    environment: dict[str, str] = field(default_factory=dict)

    @property
    def database_url(self) -> str:
        """Empty for the embedded Postgres."""
        return self.settings.get("DATABASE_URL", "")

    def process_environment(self) -> dict[str, str]:
        fixed = {"LC_ALL": "C.UTF-8", "PYTHONUTF8": "1", "PYTHONUNBUFFERED": "1"}
        return self.environment | fixed | {"THYMA_HOME": str(home_dir())}

    def differs_from(self, other: "Launch | None") -> bool:
        return other is not None and (
            (self.host, self.settings) != (other.host, other.settings)
            or self.port not in {None, 0, other.port}
        )

    def save(self) -> None:
        json_files.write(paths.launch_file(), {"version": FORMAT_VERSION, **asdict(self)})


def load_saved() -> Launch | None:
    path = paths.launch_file()
    if (content := json_files.read(path)) is None:
        return None
    if content.get("version") != FORMAT_VERSION:
        raise json_files.damaged(path, "another version of Thyma wrote it")
    try:
        return Launch(**{name: content[name] for name in asdict(Launch())})
    except KeyError as missing:
        raise json_files.damaged(path, f"it lacks {missing}") from None


def edited_settings() -> dict[str, str]:
    """The persistent settings that a user has edited in server.json since the last start."""
    saved = json_files.read(server_settings_file()) or {}
    written = json_files.read(paths.written_settings_file())
    if written is None and paths.launch_file().exists():
        return {}
    edited = {
        name: str(saved[name]).strip()
        for name in _PERSISTENT
        if name in saved and saved[name] != (written or {}).get(name)
    }
    is_copy_from_another_home = edited.get("DATABASE_URL", "").startswith(URL_PREFIX)
    return {} if is_copy_from_another_home else edited


def requested(*, host: str | None, port: int | None) -> Launch:
    """The saved launch, overridden by this command's options and environment."""
    last = load_saved() or Launch()
    given = {name: os.environ[name].strip() for name in _PERSISTENT if name in os.environ}
    given = edited_settings() | given
    settings = {name: value for name, value in (last.settings | given).items() if value}
    _check_schemes(settings)
    environment = {
        name: value
        for name, value in os.environ.items()
        if _INHERITED.fullmatch(name) and name not in _CLIENT_ONLY and name not in _PERSISTENT
    }
    if "DATABASE_URL" in settings:
        # libpq's own variables (PGPASSWORD, PGSSLMODE) belong to the URL they came with.
        source = os.environ if "DATABASE_URL" in given else last.environment
        environment |= {name: value for name, value in source.items() if name.startswith("PG")}
    return replace(
        last,
        host=host.strip("[]") if host else last.host,
        port=last.port if port is None else port,
        settings=settings,
        environment=environment | {"THYMA_CACHE": str(cache_dir())},
    )


def _check_schemes(settings: dict[str, str]) -> None:
    for name, schemes in _SCHEMES.items():
        if name in settings and _scheme(settings[name]) not in schemes:
            raise ThymaError(
                f"{name} is set, but is not a valid {schemes[0]}:// URL. "
                f"To use Thyma's own server instead, run `{name}= thyma up`.",
                code="invalid_setting",
            )


def _scheme(url: str) -> str:
    try:
        return urlsplit(url).scheme
    except ValueError:
        return ""


def without_credentials(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
