"""Every API route, with a request that succeeds and who may send it.

A route that is missing here fails the suite, so none can be added without deciding its rules.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

FACT = {"agent": "ops", "type": "semantic", "text": "A new fact"}
FILE = {"agent": "ops", "path": "/repo/AGENTS.md"}
ENTRY = {"line": 1, "title": "A rule", "when": "Before a deploy", "text": "- A long rule"}
SEEDED = {"key": "0" * 16, "title": "Rules", "text": "A rule", "files": ["AGENTS.md"]}
EMPTY_PLAN = {"thyma_compaction_plan": 1, "agent": "ops", "steps": []}


@dataclass(frozen=True)
class Route:
    # Or a function that makes it from the scene.
    body: dict | Callable | None = None
    writes: bool = True
    needs_pro: bool = False
    # Whether a token that is bound to another agent may send it about the agent "ops".
    open_to_other_agents: bool = False
    # Path values other than the usual ones, by their name in the scene.
    using: dict = field(default_factory=dict)
    query: dict | None = None
    # It never ends, so only its status is read.
    streams: bool = False
    # "members", or one whose rules tests/plans checks: "admins", "invited" or "anyone".
    audience: str = "members"


def read(body=None, *, open_to_other_agents=True):
    return Route(body, writes=False, open_to_other_agents=open_to_other_agents)


PROJECT = "/projects/{project}"
AGENT = PROJECT + "/agents/{agent}"
MEMORY = PROJECT + "/memories/{memory_id}"

REQUEST = PROJECT + "/requests/{request_id}"
OPS_MAIL = Route(writes=False, query={"agent": "ops"})

ROUTES = {
    "GET /status": read(),
    f"POST {PROJECT}/imports": Route({"records": [FACT], "agent": "ops"}, needs_pro=True),
    f"GET {PROJECT}/export": read(open_to_other_agents=False),
    f"GET {PROJECT}/report": read(),
    "GET /whoami": read(),
    "GET /projects": read(),
    "POST /projects": Route({"name": "another"}),
    f"PATCH {PROJECT}": Route({"name": "renamed"}),
    f"POST {PROJECT}/delete": Route({"dry_run": True}),
    "POST /sign-in-links": Route({}),
    "POST /password-links": Route({}),
    "POST /demo": Route({}),
    "GET /tokens": read(),
    "POST /tokens": Route({"name": "a wide token"}),
    "DELETE /tokens/{token_id}": Route(),
    "GET /admin/projects": Route(writes=False, audience="admins"),
    f"GET /admin{PROJECT}": Route(writes=False, audience="admins"),
    f"PUT /admin{PROJECT}/plan": Route({"plan": "pro"}, audience="admins"),
    f"POST /admin{PROJECT}/request/approve": Route({}, audience="admins"),
    f"POST /admin{PROJECT}/request/decline": Route({}, audience="admins"),
    "GET /admin/new-projects": Route(writes=False, audience="admins"),
    "PATCH /admin/new-projects": Route({"others": "free"}, audience="admins"),
    f"POST {PROJECT}/invitations": Route({}),
    "POST /invitations/sign-up": Route(audience="anyone"),
    "POST /invitations/accept": Route(audience="invited"),
    "POST /pairings": Route({"machine": "laptop"}, needs_pro=True, audience="anyone"),
    "POST /pairings/token": Route(needs_pro=True, audience="anyone"),
    f"POST {PROJECT}/pairings/{{user_code}}/approve": Route(needs_pro=True),
    f"GET {PROJECT}/machines": read(),
    f"GET {PROJECT}/plan": read(),
    f"POST {PROJECT}/plan/request": Route({}),
    f"DELETE {PROJECT}/plan/request": Route(),
    f"PUT {PROJECT}/plan/repository": Route({"url": "https://forge.invalid/acme/shop"}),
    f"DELETE {PROJECT}/plan/repository": Route(),
    f"GET {PROJECT}": read(),
    f"POST {PROJECT}/memories": Route(FACT, needs_pro=True),
    f"GET {PROJECT}/memories": read(),
    f"POST {PROJECT}/end-users/erase": Route({"user_id": "c-17"}),
    f"POST {PROJECT}/memories/batch": Route({"memories": [FACT]}, needs_pro=True),
    f"POST {PROJECT}/context": read({"agent": "ops", "task": "x"}, open_to_other_agents=False),
    f"POST {PROJECT}/recall": read({"agent": "ops", "query": "x"}, open_to_other_agents=False),
    f"POST {PROJECT}/hooks/briefing": read(
        {"agent": "ops", "tool": "codex"}, open_to_other_agents=False
    ),
    f"POST {PROJECT}/hooks/matches": read(
        {"agent": "ops", "files": ["a.py"], "error_lines": ["LedgerDriftError: x"]},
        open_to_other_agents=False,
    ),
    f"GET {PROJECT}/hooks/last-write": Route(writes=False, query={"agent": "ops"}),
    f"GET {PROJECT}/hooks/waiting": Route(writes=False, query={"agent": "ops"}),
    f"GET {PROJECT}/sync": read(),
    f"GET {PROJECT}/sync/ids": read(),
    f"POST {PROJECT}/undo": Route({"agent": "ops"}),
    f"GET {PROJECT}/changes": read(),
    f"GET {MEMORY}": read(),
    f"GET {MEMORY}/history": read(),
    f"PATCH {MEMORY}": Route({"pinned": True}, needs_pro=True),
    f"POST {MEMORY}/feedback": Route(
        {"verdict": "helped"}, needs_pro=True, open_to_other_agents=True
    ),
    f"DELETE {MEMORY}": Route(),
    f"POST {MEMORY}/restore": Route(using={"memory_id": "trashed_id"}),
    f"POST {MEMORY}/purge": Route({}),
    f"GET {PROJECT}/agents": read(),
    f"POST {PROJECT}/agents": Route({"name": "new"}),
    f"PATCH {AGENT}": Route({"name": "renamed"}),
    f"GET {AGENT}/stats": read(),
    f"GET {AGENT}/export": read(),
    f"GET {AGENT}/trash": read(),
    f"POST {AGENT}/bootstrap": Route({"source": "other"}, needs_pro=True),
    f"POST {AGENT}/close": Route({"title": "Done"}),
    f"GET {AGENT}/sessions": read(open_to_other_agents=False),
    f"GET {AGENT}/sessions/{{session_id}}": read(open_to_other_agents=False),
    f"POST {AGENT}/compaction/plan": read(open_to_other_agents=False),
    f"POST {AGENT}/compaction/apply": Route(EMPTY_PLAN, needs_pro=True),
    f"POST {AGENT}/compaction/dismiss": Route(),
    f"POST {AGENT}/cues/batch": read(open_to_other_agents=False),
    f"POST {AGENT}/cues/apply": Route({"memories": []}, needs_pro=True),
    f"POST {MEMORY}/replace": Route(
        lambda scene: {"successor": scene["successor_id"]}, needs_pro=True
    ),
    f"POST {MEMORY}/move": Route({"to": "@me"}, needs_pro=True),
    f"GET {PROJECT}/includes": read(),
    f"PUT {PROJECT}/includes/{{other}}": Route(),
    f"DELETE {PROJECT}/includes/{{other}}": Route(),
    f"GET {PROJECT}/upkeep": read(),
    f"PATCH {PROJECT}/upkeep": Route({"most_facts": 80}),
    f"POST {AGENT}/prune": Route({"type": "episodic"}),
    f"POST {AGENT}/wipe-type": Route({"type": "semantic"}),
    f"POST {AGENT}/wipe": Route({}),
    f"GET {PROJECT}/inbox": OPS_MAIL,
    f"GET {PROJECT}/inbox/notice": OPS_MAIL,
    f"GET {PROJECT}/inbox/stream": Route(writes=False, query={"agent": "ops"}, streams=True),
    f"POST {PROJECT}/inbox/read": read({"agent": "ops", "ids": []}, open_to_other_agents=False),
    f"POST {PROJECT}/messages": Route({"to": "other", "text": "Hello", "from": "ops"}),
    f"POST {PROJECT}/messages/preview": read({"to": "ops", "text": "Hello"}),
    f"POST {PROJECT}/messages/{{message_id}}/reply": Route({"text": "Hello"}),
    f"GET {PROJECT}/threads": OPS_MAIL,
    f"GET {PROJECT}/threads/{{thread_id}}": OPS_MAIL,
    f"GET {PROJECT}/requests": read(),
    f"POST {PROJECT}/requests": Route({"agent": "ops", "kind": "tidy"}, open_to_other_agents=True),
    f"GET {REQUEST}": read(open_to_other_agents=False),
    f"POST {REQUEST}/decline": Route({"reason": "Busy"}),
    f"POST {REQUEST}/fail": Route({"error": "The disk is full"}),
    f"POST {REQUEST}/cancel": Route({}),
    f"GET {PROJECT}/guard": read(),
    f"PATCH {PROJECT}/guard": Route({"mode": "warn"}),
    f"GET {PROJECT}/corrections": read(),
    f"POST {PROJECT}/corrections": Route({"agent": "ops", "wrong": "npm"}, needs_pro=True),
    f"GET {PROJECT}/failures": read(),
    f"POST {PROJECT}/failures/{{failure_id}}/retire": Route(open_to_other_agents=True),
    f"GET {PROJECT}/experience": read(),
    f"GET {PROJECT}/experience/export": read(),
    f"POST {PROJECT}/experience/mentions": read({"programs": ["git"]}),
    f"POST {PROJECT}/experience/reports": Route(
        {"sender": "a", "reports": []}, open_to_other_agents=True
    ),
    f"GET {PROJECT}/procedures": read(),
    f"POST {PROJECT}/procedures": Route(
        {"agent": "ops", "name": "new", "steps": [{"command": "true"}]}, needs_pro=True
    ),
    f"GET {PROJECT}/procedures/{{procedure_id}}": read(),
    f"PATCH {PROJECT}/procedures/{{procedure_id}}": Route({"enabled": False}),
    f"POST {PROJECT}/procedures/{{procedure_id}}/approve": Route({}),
    f"GET {PROJECT}/files": read(),
    f"POST {PROJECT}/files/entries": Route(
        FILE | {"fingerprint": "0" * 64, "entries": [ENTRY]}, needs_pro=True
    ),
    f"POST {PROJECT}/files/topics": Route(
        lambda scene: {"id": scene["memory_id"], "text": "- A long rule"}, needs_pro=True
    ),
    f"POST {PROJECT}/files/pointers": read({"ids": ["thyma-mem-23456789ab"]}),
    f"POST {PROJECT}/files/reports": Route(FILE | {"machine": "laptop", "bytes": 1, "lines": 1}),
    f"GET {PROJECT}/seed": read(),
    f"POST {PROJECT}/seed": Route(
        {"repository": {"name": "shop"}, "entries": [SEEDED]}, needs_pro=True
    ),
    f"GET {PROJECT}/checkouts": read(),
    f"POST {PROJECT}/checkouts/reports": Route(
        lambda scene: {"commit": "a" * 40, "reports": [{"id": scene["memory_id"]}]},
        open_to_other_agents=True,
    ),
    f"POST {PROJECT}/checkouts/keep": Route(
        lambda scene: {"memories": [{"id": scene["memory_id"]}]}
    ),
    f"POST {AGENT}/forget": Route({"query": "shared"}),
}


@dataclass(frozen=True)
class Tool:
    """An MCP tool, and the route whose rules it must keep."""

    route: str
    arguments: dict


TOOLS = {
    "context": Tool(f"POST {PROJECT}/context", {"task": "x"}),
    "recall": Tool(f"POST {PROJECT}/recall", {"query": "x"}),
    "open": Tool(f"GET {MEMORY}", {"id": "{memory_id}"}),
    "learn": Tool(f"POST {PROJECT}/memories", {"text": "A new fact"}),
    "observe": Tool(f"POST {PROJECT}/memories", {"text": "A new episode"}),
    "practice": Tool(f"POST {PROJECT}/memories", {"when": "a", "then": "b"}),
    "feedback": Tool(f"POST {MEMORY}/feedback", {"id": "{memory_id}", "verdict": "helped"}),
    "cues": Tool(f"POST {AGENT}/cues/batch", {}),
    "close": Tool(f"POST {AGENT}/close", {"title": "Done"}),
    "inbox": Tool(f"GET {PROJECT}/inbox", {}),
    "send": Tool(f"POST {PROJECT}/messages", {"to": "other", "text": "Hello"}),
    "reply": Tool(
        f"POST {PROJECT}/messages/{{message_id}}/reply", {"id": "{message_id}", "text": "Hello"}
    ),
}
