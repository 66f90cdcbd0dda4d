from celery import shared_task

from inbox import requests


@shared_task
def follow_up_requests() -> None:
    requests.follow_up_requests()
