"""Reading request bodies."""

import json
from typing import Annotated, Any

from annotated_types import Interval
from django.http import HttpRequest
from ninja.parser import Parser
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from projects.errors import Refusal, TooLarge
from projects.validation import check_storable
from thyma.shared.globs import MAX_FILE_LENGTH, MAX_FILES

Limit = Annotated[int, Interval(ge=1, le=1000)]
Files = Annotated[
    list[Annotated[str, Field(max_length=MAX_FILE_LENGTH)]],
    Field(max_length=MAX_FILES, description="Paths, relative to the repository's root"),
]
_MAY_CONTAIN_TEXT = (str, list, dict)


def batch_of_at_most(limit: int, what: str) -> BeforeValidator:
    """Check a list's length before validating its entries, which takes seconds for a huge list."""

    def count(entries: Any) -> Any:
        if isinstance(entries, list) and len(entries) > limit:
            raise TooLarge(
                f"A batch holds at most {limit:,} {what}, not {len(entries):,}. Split it."
            )
        return entries

    return BeforeValidator(count)


class StrictParser(Parser):
    def parse_body(self, request: HttpRequest) -> dict[str, Any]:
        try:
            body = json.loads(request.body)
        except json.JSONDecodeError as error:
            raise Refusal(f"The body is not valid JSON: {error}.", code="invalid_json") from None
        except UnicodeDecodeError:
            raise Refusal("The body is not UTF-8 text.", code="invalid_json") from None
        except (RecursionError, ValueError):
            raise Refusal(
                "The body is nested too deeply or holds a number that is too long.",
                code="invalid_json",
            ) from None
        if not isinstance(body, dict):
            raise Refusal("The body must be a JSON object.", code="invalid_json")
        _check_strings(body)
        return body


def _check_strings(body: dict[str, Any]) -> None:
    pending: list[tuple[str, Any]] = [("The body", body)]
    while pending:
        field, value = pending.pop()
        if isinstance(value, str):
            check_storable(value, field)
        elif isinstance(value, list):
            pending += (
                (field, item) for item in filter(None, value) if isinstance(item, _MAY_CONTAIN_TEXT)
            )
        elif isinstance(value, dict):
            for name, item in value.items():
                check_storable(name, "A field's name")
                pending.append((name[:40], item))


class Input(BaseModel):
    """A request body that rejects extra fields. `unknown_fields` applies that to nested models."""

    model_config = ConfigDict(extra="forbid")
