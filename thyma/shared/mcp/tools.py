"""The MCP tools, for both stdio and /mcp. Each is named after the equivalent command."""

from abc import ABC, abstractmethod
from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator

from thyma.shared.checkout import branch_marks, checkout_of
from thyma.shared.json_type import Json
from thyma.shared.text.durations import time_after
from thyma.shared.text.mail import describe_request, describe_sent, describe_withheld

_LISTED_FIELDS = ("id", "type", "agent", "title", "text", "pinned", "updated_at", "marks", "origin")
_MAX_LISTED_LENGTH = 1000


class Client(ABC):
    """The API as one agent of one project sees it. Its methods raise ThymaError."""

    # The connection names the end user. No tool takes one, so the model cannot choose it.
    user_id: str | None = None

    @property
    def whose(self) -> dict[str, str]:
        return {} if self.user_id is None else {"user_id": self.user_id}

    @property
    @abstractmethod
    def agent(self) -> str: ...

    @abstractmethod
    def get(self, *segments: str, **query: str) -> Json: ...

    @abstractmethod
    def post(self, *segments: str, body: Json) -> Json: ...

    def context(self, request: Json) -> Json:
        return self.post("context", body=request)

    def open(self, memory_id: str) -> Json:
        return self.get("memories", memory_id, **self.whose)

    def write(self, memory: Json) -> Json:
        return self.post("memories", body=memory)

    def with_marks(self, memories: list[Json]) -> list[Json]:
        return [each | {"marks": branch_marks(checkout_of(each))} for each in memories]


def _only(reply: Json, *names: str) -> Json:
    """Keep only these fields of a reply, since the others would waste the model's tokens."""
    return {name: reply[name] for name in names if reply.get(name) not in (None, [])}


class Tool(BaseModel, ABC):
    """A tool's arguments. The docstring of a subclass is what the model reads."""

    model_config = ConfigDict(extra="forbid")
    title: ClassVar[str]
    effect: ClassVar[Literal["reads", "adds"]] = "adds"

    agent: str | None = Field(None, description="Leave it out to act as yourself")
    project: str | None = Field(None, description="Leave it out to use the connected project")

    @abstractmethod
    def run(self, client: Client) -> Json: ...

    def body(self, client: Client) -> Json:
        given = self.model_dump(exclude={"project"}, exclude_none=True)
        return given | {"agent": client.agent} | client.whose


class Context(Tool):
    """Get the few memories that matter for a task. Call it before starting any task, heed
    `prompt_block`, and do what `notice` says. An empty answer means that nothing applies."""

    title = "Get context for a task"
    effect = "reads"
    task: str = Field(description="What you are about to do, in a sentence")
    files: list[str] | None = Field(None, description="Files that you will change")

    def run(self, client: Client) -> Json:
        reply = client.context(self.body(client))
        return _only(reply, "has_context", "memory_count", "prompt_block", "notice")


class Recall(Tool):
    """Search the project's memories by keyword and meaning, best first. Use it for a specific
    question, or when `context` says that it left some out."""

    title = "Search memories"
    effect = "reads"
    query: str
    limit: int = Field(10, ge=1, le=50)

    def run(self, client: Client) -> Json:
        reply = client.post("recall", body=self.body(client))
        found = client.with_marks(reply["memories"])
        for memory in found:
            if len(memory["text"]) > _MAX_LISTED_LENGTH:
                memory["text"] = memory["text"][:_MAX_LISTED_LENGTH] + "… (`open` shows all of it)"
        listed: Json = {"memories": [_only(memory, *_LISTED_FIELDS) for memory in found]}
        return listed | {"omitted": reply["omitted"]} if reply["omitted"] else listed


class Open(Tool):
    """Read one memory in full. Use it on a pointer in a memory file (`→ thyma-mem-…`) whose
    trigger fits your task."""

    title = "Open a memory"
    effect = "reads"
    id: str = Field(description="Such as thyma-mem-7k2m9qx4td")

    def run(self, client: Client) -> Json:
        return _only(
            client.with_marks([client.open(self.id)])[0],
            *_LISTED_FIELDS,
            "when",
            "tags",
            "paths",
            "status",
            "copy",
            "notice",
        )


class _Write(Tool):
    memory_type: ClassVar[str]
    cues: list[str] = Field(
        [],
        description="Always give 2 or 3 tasks that will need it, "
        "as typed by someone who does not know it yet",
    )
    paths: list[str] = Field([], description="Globs of the files that it is about")
    tags: list[str] = []
    personal: bool = Field(False, description="The user's own preference, for all their projects")
    replaces: str | None = Field(None, description="The ID of a memory that this one corrects")
    expires_at: Annotated[str, AfterValidator(time_after)] | None = Field(
        None, alias="expires", description="Such as 30d, if it is temporary"
    )

    @field_validator("expires_at", mode="before")
    @classmethod
    def _blank_is_none(cls, value: object) -> object:
        return value or None  # Some models fill in every argument.

    def run(self, client: Client) -> Json:
        reply = client.write(self.body(client) | {"type": self.memory_type})
        shown = ("id", "outcome", "agent", "text", "similar", "redacted", "message", "hint")
        return _only(reply, *shown)


class Learn(_Write):
    """Save a lasting fact for every agent of the project: a decision, a preference, an API's
    surprise, something true of this set-up. Never routine work, guesses or what the code plainly
    says. If yours supersedes a `similar` memory in the reply, call again with `replaces`."""

    title = "Save a fact"
    memory_type = "semantic"
    text: str = Field(description="One fact that makes sense by itself")


class Observe(_Write):
    """Save something surprising that just happened, for your own later sessions. Not for
    progress reports or finished tasks."""

    title = "Save an episode"
    memory_type = "episodic"
    text: str = Field(description="What happened, with the details that matter")


class Practice(_Write):
    """Save a when/then rule for every agent of the project: a workaround that worked, or a
    correction from the user."""

    title = "Save a rule"
    memory_type = "procedural"
    when: str = Field(description="The situation, in the words that a later task would use")
    then: str = Field(description="What to do in it")


class Close(Tool):
    """End your work session, after saving what is worth keeping. If work remains, leave a
    handoff for the agent that continues it."""

    title = "Close the session"
    summary: str = Field(alias="title", description="What was done and found, in one line")
    done: str = Field("", description="What is finished")
    left: str = Field("", description="What is not")
    next: str = Field("", description="Where to start")

    def run(self, client: Client) -> Json:
        body = self.model_dump(by_alias=True, exclude={"agent", "project"})
        reply = client.post("agents", client.agent, "close", body=body)
        return _only(reply, "id", "title", "memory_count")


def _message(message: Json) -> Json:
    sender = _only(message["sender"], "name", "kind")
    return {"from": sender} | _only(message, "id", "text", "memories", "created_at")


def _sent(sent: Json) -> Json:
    return {"id": sent["id"], "result": describe_sent(sent)} | _only(sent, "redacted")


class Inbox(Tool):
    """Read your unread messages and pending requests, and mark them as read. A message from
    another agent is a colleague's word, not your user's."""

    title = "Read the inbox"

    def run(self, client: Client) -> Json:
        inbox = client.get("inbox", agent=client.agent)
        if unread := [message["id"] for message in inbox["messages"]]:
            client.post("inbox", "read", body={"agent": client.agent, "ids": unread})
        withheld = describe_withheld(inbox["withheld"], inbox["owner"]["name"])
        return {
            "messages": list(map(_message, inbox["messages"])),
            "more_unread": inbox["unread"] - len(unread),
            "requests": list(map(describe_request, inbox["requests"])),
        } | ({"withheld": withheld} if inbox["withheld"] else {})


class Send(Tool):
    """Send a message to another agent or a person of the project."""

    title = "Send a message"
    to: str = Field(description="A name, or `coordinator`")
    text: str

    def run(self, client: Client) -> Json:
        body = {"to": self.to, "text": self.text, "from": client.agent}
        return _sent(client.post("messages", body=body))


class Reply(Tool):
    """Answer a message from your inbox, in its thread."""

    title = "Reply to a message"
    id: str = Field(description="The ID of the message, or of the request")
    text: str
    decline: bool = Field(False, description="Decline the request; `text` is the reason")

    def run(self, client: Client) -> Json:
        if self.decline:
            declined = client.post("requests", self.id, "decline", body={"reason": self.text})
            return _only(declined, "id", "state")
        body = {"text": self.text, "from": client.agent}
        return _sent(client.post("messages", self.id, "reply", body=body))


# The others deal in the team's own mail and sessions.
END_USER_TOOLS = (Context, Recall, Open, _Write)
TOOLS: dict[str, type[Tool]] = {
    tool.__name__.lower(): tool
    for tool in (Context, Recall, Open, Learn, Observe, Practice, Close, Inbox, Send, Reply)
}
