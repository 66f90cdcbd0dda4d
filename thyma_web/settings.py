"""The one settings module. docs/configuration.md lists every variable."""

import logging
import os
import re
import secrets
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import django_stubs_ext
import environ

from projects.db_timeouts import ConnectionWithTimeouts
from projects.plans.forges.addresses import DEFAULT_FORGES, parse_forges
from thyma.shared.text import limits
from thyma_web import environment as env
from thyma_web.operations.broker import broker_url
from thyma_web.operations.logs import replace_path_with_route

django_stubs_ext.monkeypatch()

PACKAGE_DIR = Path(__file__).resolve().parent

DEBUG = env.flag("THYMA_DEBUG")
# A throwaway key lets `check` and `makemigrations` run before any set-up; serving refuses it.
HAS_SECRET_KEY = bool(env.text("THYMA_SECRET_KEY"))
SECRET_KEY = env.text("THYMA_SECRET_KEY") or secrets.token_urlsafe(50)


def _is_origin(url: str) -> bool:
    return bool(re.fullmatch(r"https?://[^/?#@\s]+/?", url)) and urlsplit(url).port != 0


PUBLIC_URL = env.checked(
    "THYMA_PUBLIC_URL",
    _is_origin,
    "http://127.0.0.1:8470",
    "an address without a path, like https://thyma.example.com",
).rstrip("/")
env.checked(
    "THYMA_ALLOWED_HOSTS",
    re.compile(r"(?:[\w.*,\s-]|\[[\w:.%]+\])*").fullmatch,
    "",
    "host names separated by commas, without https:// or a port",
)
ALLOWED_HOSTS = [
    "localhost",
    "127.0.0.1",
    "[::1]",
    urlsplit(PUBLIC_URL).hostname or "",
    *env.items("THYMA_ALLOWED_HOSTS"),
]
TRUSTED_PROXIES = env.number("THYMA_TRUSTED_PROXIES", 0, minimum=0, maximum=10)
# With one each for the listener, the worker and beat, a stack holds at most ten connections.
WEB_THREADS = env.number("THYMA_WEB_THREADS", 7, minimum=1, maximum=1000)
# How long a request waits for its turn at a thread, and then for each lock.
WAIT_SECONDS = env.number("THYMA_WAIT_SECONDS", 30, minimum=1, maximum=300)
# The only hosts that are ever asked whether a repository is public.
FORGES = env.parsed("THYMA_FORGES", parse_forges, DEFAULT_FORGES, f"none, or like {DEFAULT_FORGES}")


def _postgres(url: str) -> dict[str, Any]:
    if urlsplit(url).scheme not in {"postgres", "postgresql"}:
        raise ValueError(url)
    database: dict[str, Any] = environ.Env.db_url_config(url)
    # `manage.py dbshell` reads only these, and would open whichever Postgres is the default.
    for name in {"host", "port"} & database.get("OPTIONS", {}).keys():
        database[name.upper()] = database["OPTIONS"].pop(name)
    # A fresh connection costs more than most requests do.
    pool = {"min_size": 1, "max_size": WEB_THREADS, "timeout": 3}
    options = {
        "pool": pool | {"connection_class": ConnectionWithTimeouts},
        "connect_timeout": 5,
        "prepare_threshold": 2,
        # Give up after a minute on a server that vanishes from the network.
        "keepalives_idle": 30,
        "keepalives_interval": 10,
        "keepalives_count": 3,
        "tcp_user_timeout": 60_000,
    }
    database["OPTIONS"] = options | database.get("OPTIONS", {})
    return database | {"CONN_HEALTH_CHECKS": True}


HAS_DATABASE = bool(env.text("DATABASE_URL"))
DATABASES = {
    "default": env.parsed("DATABASE_URL", _postgres, "", "a postgres:// URL")
    if HAS_DATABASE
    # No default database: a Postgres that happens to run on this machine is not ours.
    else {"ENGINE": "django.db.backends.postgresql", "NAME": "thyma", "HOST": "/run-thyma-up-first"}
}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

INSTALLED_APPS = [
    "django.contrib.admin.apps.SimpleAdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.postgres",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_htmx",
    "projects",
    "agents",
    "memories",
    "inbox",
    "thyma_web",
]
MIDDLEWARE = [
    "thyma_web.middleware.request_metrics.request_metrics_middleware",
    "thyma_web.middleware.version.version_header_middleware",
    "thyma_web.middleware.json_errors.json_errors_middleware",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
AUTH_USER_MODEL = "projects.User"
ROOT_URLCONF = "thyma_web.urls"
DATA_UPLOAD_MAX_MEMORY_SIZE = limits.REQUEST_BYTES
# An upload never reaches the disk, where its secrets would lie unredacted.
FILE_UPLOAD_HANDLERS = ["django.core.files.uploadhandler.MemoryFileUploadHandler"]
FILE_UPLOAD_MAX_MEMORY_SIZE = limits.REQUEST_BYTES
TIME_ZONE = "UTC"
USE_I18N = False

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        # A checkout keeps them beside the package; the wheel carries them inside it.
        "DIRS": [
            PACKAGE_DIR / "templates"
            if (PACKAGE_DIR / "templates").is_dir()
            else PACKAGE_DIR.parent / "templates"
        ],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": ["django.templatetags.static", "thyma_web.templatetags.dashboard"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]
STATIC_URL = "/static/"
# Served from where they are installed: nothing is collected or written to site-packages.
WHITENOISE_USE_FINDERS = True
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        **dict.fromkeys(["default-src", "base-uri", "frame-ancestors"], ("'none'",)),
        **dict.fromkeys(
            ["script-src", "style-src", "img-src", "connect-src", "form-action"], ("'self'",)
        ),
    }
}

LOGIN_URL = "sign_in"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]
# Browsers share cookies between the ports of a host, where several stacks may run.
_PORT = urlsplit(PUBLIC_URL).port or ""
SESSION_COOKIE_NAME = f"thyma_session{_PORT}"
CSRF_COOKIE_NAME = f"thyma_csrf{_PORT}"
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = PUBLIC_URL.startswith("https:")
SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https") if TRUSTED_PROXIES else None
SECURE_HSTS_SECONDS = 365 * 86400 if SESSION_COOKIE_SECURE else 0
# Only a trusted proxy can say that a request came over TLS; without one, this would loop.
SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE and bool(TRUSTED_PROXIES)
SECURE_SSL_HOST = urlsplit(PUBLIC_URL).netloc
# Probes and the CLI on the server's own machine bypass the proxy.
SECURE_REDIRECT_EXEMPT = [r"^(healthz|readyz|metrics)$", "^api/"]
# Whether HSTS covers subdomains and is preloaded is for the domain's owner to decide.
SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]
CSRF_TRUSTED_ORIGINS = ["{0.scheme}://{0.netloc}".format(urlsplit(PUBLIC_URL))]
CSRF_FAILURE_VIEW = "thyma_web.views.errors.csrf_failure"

# A Hugging Face repository, a local folder, or "none" to search by keyword alone.
EMBEDDING_MODEL = env.text("THYMA_EMBEDDING_MODEL", "Xenova/all-MiniLM-L6-v2")
# ONNX Runtime and the Hugging Face client send telemetry by default.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
# Search multiplies small matrices, where more threads only spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

REMIND_AFTER_MINUTES = env.number("THYMA_REMIND_AFTER_MINUTES", 60, minimum=0, maximum=525_600)

METRICS_TOKEN = env.checked(
    "THYMA_METRICS_TOKEN", re.compile(r"[!-~]{16,}").fullmatch, "", "16 or more characters of ASCII"
)


def _is_redis(url: str) -> bool:
    return urlsplit(url).scheme in ("redis", "rediss", "unix") and urlsplit(url).port != 0


REDIS_URL = env.checked("REDIS_URL", _is_redis, "", "a redis://, rediss:// or unix:// URL")
CELERY_BROKER_URL = broker_url(REDIS_URL)
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
# On the default queue, our worker would take and discard the tasks of another app on this Redis.
CELERY_TASK_DEFAULT_QUEUE = "thyma"
CELERY_TASK_IGNORE_RESULT = True

_LOG_LEVEL = env.choice("THYMA_LOG_LEVEL", "warning", "info", "error").upper()
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "text": {"()": "thyma_web.operations.logs.RedactingFormatter"},
        "json": {"()": "thyma_web.operations.logs.JsonFormatter"},
    },
    "handlers": {
        "stderr": {
            "class": "logging.StreamHandler",
            "formatter": env.choice("THYMA_LOG_FORMAT", "text", "json"),
            "filters": [replace_path_with_route],
        }
    },
    # Libraries quote whatever they are given, so only their warnings are ever logged.
    "root": {"handlers": ["stderr"], "level": "ERROR" if _LOG_LEVEL == "ERROR" else "WARNING"},
    "loggers": {
        "thyma": {"level": _LOG_LEVEL},
        # Do not log 4xx responses: the caller already gets the error.
        "django.request": {"level": "ERROR"},
        "uvicorn": {"handlers": [], "propagate": True},
        # Configuring its parent would undo --no-access-log, and a path may hold a secret.
        "uvicorn.access": {"handlers": [], "propagate": False},
    },
}
logging.captureWarnings(True)

env.reject_unknown_settings()
