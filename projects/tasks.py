from celery import shared_task

from projects.plans import public_repositories


@shared_task
def check_due_repositories() -> None:
    """Check that registered repositories are still public."""
    public_repositories.check_due_repositories()
