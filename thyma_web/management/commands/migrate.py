from typing import Any

from django.core.management.commands import migrate

from projects.deadlines import NO_DEADLINE, deadline


class Command(migrate.Command):
    """Django's own, without the deadlines: a migration takes as long as its tables need."""

    def handle(self, *args: Any, **options: Any) -> None:
        with deadline(NO_DEADLINE):
            super().handle(*args, **options)
