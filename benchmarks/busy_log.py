"""Fills a project's log as a busy team would in 90 days. It runs in the server's shell."""

import random
from datetime import timedelta

from django.db import connection
from django.utils import timezone

from memories.models import BriefingLog, Serving, WarningLog
from memories.models.serving import LOG_RETENTION, Reason, Route
from projects.models import Project

# Half of the briefings have no memory.
_MEMORIES_EACH = (0, 0, 0, 1, 3, 5)
_WARNINGS = 50


def fill_log(name: str, briefings_a_day: int) -> None:
    """Replaces the log, so that it ends today. Memories are served by Zipf's law."""
    project, now, chance = Project.objects.get(name=name), timezone.now(), random.Random(0)
    Serving.objects.filter(memory__project=project).delete()
    BriefingLog.objects.filter(project=project).delete()
    project.warning_counts.all().delete()
    keys = list(
        project.memories.filter(deleted_at=None).order_by("id").values_list("pk", flat=True)
    )
    chance.shuffle(keys)
    sessions = [s for agent in project.agents.all() for s in agent.sessions.order_by("-id")[:1]]
    user_id = project.memberships.values_list("user", flat=True)[0]
    counts = [
        project.warning_counts.create(kind="rule", name=f"rule-{n}") for n in range(_WARNINGS)
    ]
    for day in reversed(range(LOG_RETENTION.days)):
        moments = sorted(
            now - timedelta(days=day + chance.random()) for _ in range(briefings_a_day)
        )
        briefings = BriefingLog.objects.bulk_create(
            BriefingLog(
                project=project,
                agent_id=(session := chance.choice(sessions)).agent_id,
                agent_name=session.agent.name,
                user_id=user_id,
                session=session if day == 0 else None,
                route=chance.choice([Route.HOOK, Route.CONTEXT, Route.FILE]),
                size=200 * chance.choice(_MEMORIES_EACH),
                created_at=moment,
            )
            for moment in moments
        )
        Serving.objects.bulk_create(
            Serving(
                memory_id=keys[int(len(keys) ** chance.random()) - 1],
                version=1,
                briefing=each,
                project=project,
                reason=Reason.WORDS,
                from_other_agent=chance.random() < 0.8,
                from_other_person=chance.random() < 0.4,
                agent_id=each.agent_id,
                agent_name=each.agent_name,
                route=each.route,
                served_at=each.created_at,
            )
            for each in briefings
            for _ in range(each.size // 200)
        )
        WarningLog.objects.bulk_create(
            WarningLog(
                warning=chance.choice(counts),
                agent_id=each.agent_id,
                session=each.session,
                denied=False,
                changed_command=chance.choice([True, False]),
                created_at=each.created_at,
            )
            for each in chance.sample(briefings, briefings_a_day // 10)
        )
    with connection.cursor() as cursor:
        cursor.execute("VACUUM ANALYZE")
