"""A JSON object, as the API, the coding tools and imported files send it."""

from typing import Any

Json = dict[str, Any]
