"""Programs to copy that use a token. Each only reads, so it is safe to try."""

import json
import shlex
from dataclasses import dataclass

from projects.models import Project

_TASK = "what I am about to do"


@dataclass(frozen=True)
class Snippets:
    curl: str
    python: str


def snippets_for(address: str, project: Project, agent: str, secret: str | None) -> Snippets:
    """Without a `secret`, they read it from THYMA_TOKEN."""
    url = f"{address}/api/v1/projects/{project.public_id}/context"
    body = json.dumps({"agent": agent, "task": _TASK}, ensure_ascii=False)
    curl = (
        f'curl -sS {shlex.quote(url)} -H "Authorization: Bearer {secret or "$THYMA_TOKEN"}" '
        f"-H 'Content-Type: application/json' -d {shlex.quote(body)}"
    )
    settings = {"url": address, "project": project.public_id, "agent": agent, "token": secret}
    python = [
        "from thyma_client import Thyma",
        "",
        "memory = Thyma(",
        *(f"    {name}={value!r}," for name, value in settings.items() if value),
        ")",
        f"print(memory.context({_TASK!r}).prompt_block)",
    ]
    return Snippets(curl, "\n".join(python))
