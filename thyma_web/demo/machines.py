from projects.access import Actor
from projects.models import Machine
from projects.tokens import create_token


def add_machine(owner: Actor) -> None:
    # The secret is discarded, and the address is reserved for documentation (RFC 5737).
    issued = create_token(owner, name="Demo: build-box", project=owner.project)
    Machine.objects.create(token=issued.token, address="192.0.2.12")
