from typing import Any

from django.core.management.commands import migrate

from projects.db_timeouts import NO_TIMEOUT, db_timeout


class Command(migrate.Command):
    """Django's `migrate`, without database timeouts."""

    def handle(self, *args: Any, **options: Any) -> None:
        with db_timeout(NO_TIMEOUT):
            super().handle(*args, **options)
