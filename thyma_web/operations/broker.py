"""Translates REDIS_URL into Celery's syntax for sockets, database numbers and TLS."""

from urllib.parse import parse_qsl, urlencode, urlsplit


def broker_url(redis_url: str) -> str:
    if not redis_url:
        return ""
    parts = urlsplit(redis_url)
    scheme, path, query = parts.scheme, parts.path, dict(parse_qsl(parts.query))
    if scheme == "unix":
        scheme = "redis+socket"
        query["virtual_host"] = query.pop("db", "0")
    elif "db" in query:
        path = f"/{query.pop('db')}"
    # Celery verifies no certificate by default. Require it unless the URL explicitly says "none".
    if scheme == "rediss" and query.get("ssl_cert_reqs") not in ("none", "CERT_NONE"):
        query = {"ssl_check_hostname": "true"} | query | {"ssl_cert_reqs": "required"}
    return f"{scheme}://{parts.netloc}{path}?{urlencode(query)}".removesuffix("?")
