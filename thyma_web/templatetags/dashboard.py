"""Template tags and filters that every template has."""

import re
from datetime import datetime
from functools import cache, lru_cache
from typing import Any
from urllib.parse import unquote

from django import template
from django.conf import settings
from django.forms import BoundField
from django.templatetags.static import static
from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString

from memories.models.memory import Content, Memory, MemoryType
from thyma.shared.text import display
from thyma.shared.text.limits import describe_size
from thyma_web.views import markup

register = template.Library()
register.filter("printable", display.printable)
register.filter("listed", display.listed)
register.filter("shorten", display.shorten)
register.filter("markdown", markup.markdown)
register.filter("prose", markup.prose)
register.filter("with_memory_links", markup.with_memory_links)
register.filter("size", describe_size)


@register.simple_tag
@cache
def icon(name: str) -> SafeString:
    return format_html(
        '<svg class="icon" aria-hidden="true"><use href="{}#{}"/></svg>',
        static("thyma/icons.svg"),
        name,
    )


@register.simple_tag
def csrf_cookie_name() -> str:
    return settings.CSRF_COOKIE_NAME


@register.simple_tag(takes_context=True)
def purl(context: template.Context, name: str, *arguments: object) -> str:
    """`url`, inside the current project."""
    return _reverse(name, context["project"].public_id, *map(str, arguments))


# The menus reverse the same few dozen addresses on every page.
@lru_cache(maxsize=2000)
def _reverse(name: str, *arguments: str) -> str:
    return reverse(name, args=arguments)


def _within_project(path: str) -> str:
    return re.sub(r"^/p/[^/]+", "/p", path)


@register.simple_tag(takes_context=True)
def href(context: template.Context, name: str, *arguments: object, nested: bool = False) -> str:
    """A menu link's attributes. It is current on its own page, and if `nested`, on those below."""
    url = purl(context, name, *arguments)
    # The address may have the project's name in place of its ID.
    here, target = (_within_project(path) for path in (context["request"].path, unquote(url)))
    is_current = here.startswith(target) if nested else here == target
    return format_html('href="{}" aria-current="page"' if is_current else 'href="{}"', url)


@register.simple_tag(takes_context=True)
def disable_if_locked(context: template.Context, title: str = "") -> SafeString:
    """Attributes that disable a write control, with the reason, if the actor cannot write."""
    if locked := context["frame"].locked:
        return format_html('disabled title="{}"', locked)
    return format_html('title="{}"', title) if title else SafeString()


@register.simple_tag
def in_place() -> SafeString:
    """Attributes for an htmx form whose reply, with its errors, is this page again."""
    return SafeString('hx-target="#content" hx-select="#content" hx-swap="outerHTML"')


@register.inclusion_tag("components/field.html")
def field(bound: BoundField) -> dict[str, Any]:
    return {"field": bound}


@register.inclusion_tag("components/command.html")
def command(*parts: object) -> dict[str, Any]:
    """A line to copy, joined from its parts."""
    return {"text": "".join(map(str, parts))}


@register.filter
def ago(moment: datetime | None) -> str:
    if not moment:
        return SafeString('<span class="faint">never</span>')
    return format_html('<time datetime="{}">{}</time>', moment.isoformat(), display.age(moment))


@register.filter
def number(count: int) -> str:
    return f"{count:,}"


@register.filter
def counted(count: int, words: str) -> str:
    """As in `{{ n|counted:"memory,memories" }}`; the plural may be left out."""
    return display.counted(count, *words.split(","))


@register.filter
def excerpt(memory: Memory | Content, words: tuple[str, ...] = ()) -> SafeString:
    return markup.excerpt(memory, words)


@register.filter
def kind(memory: Memory) -> str:
    return MemoryType(memory.type).label.capitalize()
