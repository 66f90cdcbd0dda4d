"""The HTTP API. Routes parse input and format output; the logic is in the apps."""

from ninja import NinjaAPI

from thyma import __version__
from thyma_web.api import (
    accounts,
    administration,
    agents,
    changes,
    checkouts,
    corrections,
    dashboard,
    end_users,
    failures,
    feedback,
    files,
    guard,
    guard_sync,
    hooks,
    impact,
    inbox,
    invitations,
    memories,
    pairing,
    plans,
    procedures,
    retrieval,
    scopes,
    seeding,
    transfer,
    upkeep,
)
from thyma_web.api.auth import TokenAuth
from thyma_web.api.errors import add_error_handlers
from thyma_web.api.parsing import StrictParser
from thyma_web.api.unknown_fields import refuse_unknown_fields

api = NinjaAPI(
    title="Thyma",
    version=__version__,
    description="The shared memory of a team of AI agents.",
    urls_namespace="api",
    auth=TokenAuth(),
    parser=StrictParser(),
    docs_url=None,
)
add_error_handlers(api)
api.add_decorator(refuse_unknown_fields, mode="view")
api.add_router("", accounts.router)
api.add_router("", invitations.router)
api.add_router("", pairing.router)
api.add_router("/admin", administration.router)
api.add_router("/projects/{project}", plans.router)
api.add_router("", dashboard.router)
api.add_router("/projects/{project}", inbox.router)
api.add_router("/projects/{project}", hooks.router)
api.add_router("/projects/{project}", transfer.router)
api.add_router("/projects/{project}", checkouts.router)
api.add_router("/projects/{project}", seeding.router)
for area in (memories, retrieval, agents, changes, end_users, feedback, files, upkeep):
    api.add_router("/projects/{project}", area.router)
for area in (scopes, guard, corrections, failures, guard_sync, procedures, impact):
    api.add_router("/projects/{project}", area.router)
