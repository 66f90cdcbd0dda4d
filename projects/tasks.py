from celery import shared_task

from projects.plans import public_repositories


@shared_task
def check_due_repositories() -> None:
    public_repositories.check_due_repositories()
