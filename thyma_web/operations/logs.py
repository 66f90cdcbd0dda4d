"""Log lines, plain or as JSON, without memory text or secrets: a purge cannot reach a log."""

import json
import logging
import re
import traceback
from datetime import UTC, datetime

from thyma.shared.text.redaction import redact

# Where Postgres and pydantic quote the values that they failed on.
_QUOTED_VALUES = re.compile(r"^(?:DETAIL|CONTEXT|LINE \d+):.*|input_value=.*", re.MULTILINE)


def _safe(text: str) -> str:
    return redact(_QUOTED_VALUES.sub("[values withheld]", text)).text


def replace_path_with_route(record: logging.LogRecord) -> bool:
    """A log filter for failed requests. It hides the path, which may hold a link's secret."""
    if request := getattr(record, "request", None):
        match = getattr(request, "resolver_match", None)
        route = f"/{match.route}" if match else "a path of no route"
        record.msg, record.args = "%s at %s", (getattr(record, "status_code", "Failure"), route)
    return True


class RedactingFormatter(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s %(message)s")

    def format(self, record: logging.LogRecord) -> str:
        return _safe(super().format(record))


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": _safe(record.getMessage()),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and (error := record.exc_info[1]):
            # Log only the class and traceback: the message could quote memory text.
            line["error"] = type(error).__name__
            line["traceback"] = _safe("".join(traceback.format_tb(error.__traceback__)))
        return json.dumps(line)
