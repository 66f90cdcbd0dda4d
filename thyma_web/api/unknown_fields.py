"""Rejects undeclared fields on every route, since ignoring a filter would widen the request."""

from collections.abc import Callable
from typing import Any, Self, cast

import pydantic
from django.http import HttpRequest
from ninja import NinjaAPI
from ninja.errors import ValidationError
from ninja.operation import Operation
from ninja.params.models import BodyModel, ParamModel, QueryModel

from projects.errors import Invalid
from projects.validation import quoted

_MAX_PROBLEMS = 100


def describe_unknown(name: str, place: str = "this body") -> str:
    return f"There is no field {quoted(name)} in {place}, so nothing was done"


def refuse_unknown_fields(run: Callable[..., Any]) -> Callable[..., Any]:
    """A ninja decorator in "view" mode, which is given each operation's bound `run` method."""
    operation: Operation = run.__self__  # type: ignore[attr-defined]
    models: list[Any] = operation.models
    parameters = {
        name
        for model in models
        if issubclass(model, QueryModel)
        for name in model.__ninja_flatten_map__
    }
    has_body = any(issubclass(model, BodyModel) for model in models)

    # ninja resolves an operation's models in order, after authentication and before the view.
    class Undeclared(ParamModel):
        @classmethod
        def get_request_data(cls, request: HttpRequest, api: NinjaAPI, path_params: Any) -> None:
            if unknown := request.GET.keys() - parameters:
                raise Invalid(describe_unknown(min(unknown), "this route's query string"))
            if not has_body and request.body and (fields := api.parser.parse_body(request)):
                raise Invalid(describe_unknown(min(fields)))

    strict = [_closed(model) if issubclass(model, BodyModel) else model for model in models]
    operation.models = [Undeclared, *strict]
    return run


def _closed(body: Any) -> Any:
    """The same body, with extra fields forbidden at every depth, whatever its schemas allow."""

    class Closed(body):  # type: ignore[misc]
        @classmethod
        def model_validate(cls, data: Any, **options: Any) -> Self:
            try:
                return cast(Self, super().model_validate(data, extra="forbid", **options))
            except pydantic.ValidationError as error:
                # ninja would take seconds to describe every field of a huge body.
                found = error.errors(include_url=False, include_context=False, include_input=False)
                raise ValidationError(
                    [{**each, "loc": ("body", *each["loc"])} for each in found[:_MAX_PROBLEMS]]
                ) from None

    return Closed
