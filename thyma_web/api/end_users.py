"""The route that erases an end user."""

from django.http import HttpRequest
from ninja import Router

from memories.writes.erase import Erased, erase_end_user
from thyma_web.api.auth import ProjectRef, end_user_actor
from thyma_web.api.idempotency import once
from thyma_web.api.parsing import Input

router = Router(tags=["end users"])


class EraseIn(Input):
    # In the body, so that it stays out of a proxy's access log.
    user_id: str
    dry_run: bool = False


@router.post("/end-users/erase", response=Erased)
def erase(request: HttpRequest, project: ProjectRef, body: EraseIn) -> Erased:
    """Permanently erase all of an end user's memories, with their trash and history."""
    actor = end_user_actor(request, project, body.user_id)
    return once(request, Erased, lambda: erase_end_user(actor, dry_run=body.dry_run))
