"""Ends the tokens of members who were removed, and gives each project its own audit rows."""

from collections.abc import Iterator
from datetime import datetime

from django.apps.registry import Apps
from django.db import migrations


def past_memberships(apps: Apps) -> Iterator[tuple[int, int, datetime, datetime | None]]:
    """Each as (user ID, project ID, start, end). Only the audit log still knows them."""
    events = apps.get_model("projects", "AuditEvent").objects
    users = apps.get_model("projects", "User").objects
    for removal in events.filter(action="member.remove").exclude(project=None):
        user = users.filter(username=removal.target).first()
        if user is None:
            continue
        arrivals = events.filter(
            action__in=("member.join", "project.create"),
            project=removal.project_id,
            user=user,
            created_at__lte=removal.created_at,
        )
        arrival = arrivals.order_by("created_at").last() or removal
        yield user.pk, removal.project_id, arrival.created_at, removal.created_at


def forwards(apps: Apps, schema_editor: object) -> None:
    events = apps.get_model("projects", "AuditEvent").objects
    tokens = apps.get_model("projects", "Token").objects
    memberships = apps.get_model("projects", "Membership").objects
    present = [(*each, None) for each in memberships.values_list("user", "project", "created_at")]
    for user, project, start, end in [*past_memberships(apps), *present]:
        rows = events.filter(
            project=None, user=user, action__startswith="token.", created_at__gte=start
        )
        if end:
            rows = rows.filter(created_at__lte=end)
            for token in tokens.filter(user=user, project=None, created_at__lte=end):
                token.excluded_project_ids = sorted({*token.excluded_project_ids, project})
                token.save(update_fields=["excluded_project_ids"])
        copies = list(rows)
        for copy in copies:
            copy.pk, copy.project_id = None, project
        events.bulk_create(copies)


class Migration(migrations.Migration):
    dependencies = [("projects", "0005_token_exclusions")]

    operations = [migrations.RunPython(forwards, migrations.RunPython.noop)]
