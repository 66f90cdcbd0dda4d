"""Reading the JSON plan that an agent has filled in."""

from typing import BinaryIO

from thyma.shared.errors import ThymaError
from thyma.shared.json_type import Json
from thyma.shared.text.decoding import decode_text, parse_edited_json
from thyma.shared.text.limits import REQUEST_BYTES, describe_size

# The request limit, with room for indentation and for two bytes per character.
_MAX_FILE_BYTES = 4 * REQUEST_BYTES


def read_plan(file: BinaryIO) -> Json:
    raw = file.read(_MAX_FILE_BYTES + 1)
    if len(raw) > _MAX_FILE_BYTES:
        limit = describe_size(REQUEST_BYTES)
        raise ThymaError(f"The plan is over the limit of {limit}.", code="too_large")
    try:
        plan = parse_edited_json(decode_text(raw))
    except ValueError as error:
        raise ThymaError(f"Cannot read the plan as JSON: {error}.", code="invalid") from None
    if not isinstance(plan, dict):
        raise ThymaError("The plan must be one JSON object.", code="invalid")
    return plan
