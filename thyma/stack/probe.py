"""Checks the user's own Postgres or Redis: `python -m thyma.stack.probe DATABASE_URL|REDIS_URL`."""

import os
import sys

import environ
import psycopg
import redis

from thyma.shared.text.releases import is_newer

TIMEOUT_SECONDS = 5
_PGVECTOR = """
    SELECT coalesce(installed_version, default_version) FROM pg_available_extensions
    WHERE name = 'vector'
"""


def _postgres_problem(url: str) -> str | None:
    config = environ.Env.db_url_config(url)  # As the server will read it.
    names = {
        "dbname": "NAME",
        "user": "USER",
        "password": "PASSWORD",
        "host": "HOST",
        "port": "PORT",
    }
    options = {"connect_timeout": TIMEOUT_SECONDS, **config.get("OPTIONS", {})}
    options |= {option: config[name] for option, name in names.items() if config.get(name)}
    with psycopg.connect(**options) as connection:
        if connection.info.parameter_status("server_encoding") != "UTF8":
            return "its encoding is not UTF-8. Create one with `createdb -T template0 -E UTF8`"
        pgvector = connection.execute(_PGVECTOR).fetchone()
        if pgvector is None:
            return "install pgvector on that server"
        # 0.7 added `halfvec`.
        if is_newer("0.7.0", pgvector[0]):
            return f"it has pgvector {pgvector[0]}, and Thyma needs 0.7 or newer"
    return None


def _redis_problem(url: str) -> str | None:
    client = redis.Redis.from_url(
        url, socket_connect_timeout=TIMEOUT_SECONDS, socket_timeout=TIMEOUT_SECONDS
    )
    return None if client.ping() else "it does not answer"


def main() -> None:
    name = sys.argv[1]
    check = _postgres_problem if name == "DATABASE_URL" else _redis_problem
    try:
        problem = check(os.environ[name])
    except (psycopg.Error, redis.RedisError) as error:
        problem = str(error).splitlines()[0]
    except ValueError:
        # Its message would quote part of the URL, perhaps the password.
        problem = "the URL is malformed; percent-encode any special characters in its password"
    sys.exit(problem)


if __name__ == "__main__":
    main()
