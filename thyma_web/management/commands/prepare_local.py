import getpass
import json
import re
import sys
from typing import Any

from django.core.management import BaseCommand, CommandError
from django.db import Error

from projects.first_run import set_up_local_access
from thyma_web.operations import schema


def _account_name() -> str:
    try:
        name = re.sub(r"[^\w.@+-]", "", getpass.getuser())
    except (KeyError, OSError):
        name = ""
    return name if name not in ("", "root") else "admin"


class Command(BaseCommand):
    help = (
        "Migrate, create the first owner, project and token if they are missing, and print them "
        'as JSON. To keep a token that you have, send {"token": TOKEN} on standard input.'
    )
    requires_system_checks = ()

    def handle(self, *args: Any, **options: Any) -> None:
        sent = json.loads(("" if sys.stdin.isatty() else sys.stdin.read().strip()) or "{}")
        try:
            found = schema.usable_schema()
            # The local stack asks first, so that it can take a backup.
            if sent.get("ask_to_upgrade") and found.is_behind and not found.is_empty:
                self.stdout.write(json.dumps({"needs_upgrade": True}))
                return
            if found.is_behind:
                schema.migrate()
            access = set_up_local_access(_account_name(), sent.get("token"))
        except Error as error:
            cause = " ".join(str(error).split())
            raise CommandError(f"Cannot prepare the database: {cause}") from None
        project = {"id": access.project.public_id, "name": access.project.name}
        self.stdout.write(
            json.dumps({"token": access.secret, "project": project, "user": access.user.username})
        )
