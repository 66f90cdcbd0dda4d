from celery import shared_task

from thyma_web.operations import expiry


@shared_task
def delete_expired_rows() -> bool:
    return expiry.delete_expired()
