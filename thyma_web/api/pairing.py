"""Routes for pairing, with the fields and errors of RFC 8628, and for paired machines."""

from datetime import datetime
from typing import Self

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from ninja import Router
from pydantic import BaseModel, Field

from projects import pairing
from projects.models import Machine
from projects.throttle import client_address
from thyma_web.api.auth import ProjectRef, actor_of
from thyma_web.api.parsing import Input

router = Router(tags=["pairing"])


class StartIn(Input):
    machine: str = Field(description="Its name, which the approving member sees")
    project: str = Field("", description="The name or ID of the project to suggest")


class StartedOut(BaseModel):
    device_code: str
    user_code: str
    verification_uri: str
    verification_uri_complete: str
    expires_in: int
    interval: int


@router.post("/pairings", response=StartedOut, auth=None)
def start_pairing(request: HttpRequest, response: HttpResponse, body: StartIn) -> StartedOut:
    started = pairing.start_pairing(body.machine, body.project, client_address(request))
    page = f"{settings.PUBLIC_URL}/pair"
    response["Cache-Control"] = "no-store"
    return StartedOut(
        device_code=started.device_code,
        user_code=started.pairing.user_code,
        verification_uri=page,
        verification_uri_complete=f"{page}?code={started.pairing.user_code}",
        expires_in=int(pairing.LIFETIME.total_seconds()),
        interval=started.pairing.poll_seconds,
    )


class PollIn(Input):
    device_code: str


class PairedOut(BaseModel):
    access_token: str
    token_type: str = "Bearer"
    token_id: str
    user: str
    project: str
    project_id: str


@router.post("/pairings/token", response=PairedOut, auth=None)
def collect_token(request: HttpRequest, response: HttpResponse, body: PollIn) -> PairedOut:
    """Poll until a member decides. The token is handed over once.

    Until then: HTTP 400, with `authorization_pending`, `slow_down`, `access_denied`,
    `expired_token` or `invalid_grant` as both `code` and `error`.
    """
    issued = pairing.collect_token(body.device_code)
    token, project = issued.token, issued.token.project
    assert project is not None
    response["Cache-Control"] = "no-store"
    return PairedOut(
        access_token=issued.secret,
        token_id=token.public_id,
        user=token.user.username,
        project=project.name,
        project_id=project.public_id,
    )


class ApprovedOut(BaseModel):
    machine: str
    address: str
    project: str
    user: str = Field(description="Whom it acts as")


@router.post("/projects/{project}/pairings/{user_code}/approve", response=ApprovedOut)
def approve_pairing(request: HttpRequest, project: ProjectRef, user_code: str) -> ApprovedOut:
    """The machine will act as you, in this project, until it or this token is revoked.

    Approve only a machine of your own; a teammate needs an invitation.
    A code works once, whatever the Idempotency-Key.
    """
    actor = actor_of(request, project)
    pairing.require_may_pair(actor)
    found = pairing.find_pairing(actor, user_code)
    pairing.approve_pairing(actor, found)
    return ApprovedOut(
        machine=found.machine,
        address=found.address,
        project=actor.project.name,
        user=actor.user.username,
    )


class MachineOut(BaseModel):
    id: str = Field(description="Its token's ID. Revoking that token unpairs it")
    name: str
    user: str
    address: str
    paired_at: datetime
    last_used_at: datetime | None

    @classmethod
    def of(cls, machine: Machine) -> Self:
        token = machine.token
        return cls(
            id=token.public_id,
            name=token.name,
            user=token.user.username,
            address=machine.address,
            paired_at=token.created_at,
            last_used_at=token.last_used_at,
        )


class MachinesOut(BaseModel):
    machines: list[MachineOut]


@router.get("/projects/{project}/machines", response=MachinesOut)
def list_machines(request: HttpRequest, project: ProjectRef) -> MachinesOut:
    """An owner sees all of them, and a member their own."""
    machines = pairing.machines_of(actor_of(request, project))
    return MachinesOut(machines=[MachineOut.of(machine) for machine in machines])
