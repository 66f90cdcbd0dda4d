"""Iterating over a queryset of any size by primary key, one page at a time."""

from collections.abc import Iterator
from typing import TypeVar

from django.db.models import Model, QuerySet

M = TypeVar("M", bound=Model)

_PAGE = 200


def pages_of(rows: QuerySet[M]) -> Iterator[list[M]]:
    after = 0
    while page := list(rows.filter(pk__gt=after).order_by("pk")[:_PAGE]):
        yield page
        after = page[-1].pk


def each_of(rows: QuerySet[M]) -> Iterator[M]:
    for page in pages_of(rows):
        yield from page
