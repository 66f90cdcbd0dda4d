"""Formatting messages and requests as text, for the CLI and MCP."""

import shlex

from thyma.shared.json_type import Json
from thyma.shared.text.display import counted, listed, shorten, since
from thyma.shared.text.limits import describe_size

# A request carries only its kind. The command that does the work is chosen here.
_WORK = {
    "tidy": "tidy {} memory file",
    "compact": "compact {} memories",
    "cues": "give {} memories cues",
}
_COMMANDS = {
    "tidy": "thyma tidy --agent {}",
    "compact": "thyma compact {}",
    "cues": "thyma cues {}",
}
_OUTCOME_LABELS = {"declined": "Reason", "failed": "Error"}


def describe_work(kind: str, whose: str = "its") -> str:
    return _WORK.get(kind, "do work that needs a newer thyma").format(whose)


def command_for(kind: str, agent: str) -> str:
    return _COMMANDS.get(kind, "thyma --version").format(shlex.quote(agent))


def _party(party: Json) -> str:
    return "Thyma" if party["kind"] == "thyma" else f"{party['name']} ({party['kind']})"


def _activity(party: Json) -> str:
    last_active = party["last_active_at"]
    return f"{party['name']} " + (
        f"was last active {since(last_active)}" if last_active else "has not been active yet"
    )


def _quote(text: str) -> list[str]:
    """Prefix every line, so that a message cannot imitate a heading or Thyma's own output."""
    return [f"  > {line}".rstrip() for line in text.splitlines()]


def _size(size: Json) -> str:
    share = "" if size["fullness"] is None else f", {size['fullness']:.0%} of its limit"
    return f"{describe_size(size['bytes'])}, {counted(size['lines'], 'line')}{share}"


def describe_request(request: Json) -> str:
    askers = listed([_party(each) for each in request["asked_by"]])
    lines = [
        f"Request {request['id']} · {request['state']} · {since(request['created_at'])}",
        f"  {askers} asked {request['agent']} to {describe_work(request['kind'])}.",
    ]
    if request["outcome"] and request["state"] not in _OUTCOME_LABELS:
        lines.append(f"  {request['outcome']}")
    return "\n".join(lines + _result(request))


def _result(request: Json) -> list[str]:
    if label := _OUTCOME_LABELS.get(request["state"]):
        return [f"  {label}:", *_quote(request["outcome"])]
    return [
        f"  {shorten(file['name'], 100)}: {_size(file['before'])} → {_size(file['after'])}"
        for file in request["files"]
    ]


def _memory(memory: Json) -> list[str]:
    marks = [memory["id"], f"by {memory['agent']}"]
    marks += [shorten(memory["title"], 200)] if memory["title"] else []
    if memory["is_trashed"]:
        marks.append("in the trash")
    if memory["is_excerpt"]:
        marks.append("an excerpt")
    has_trigger = memory["type"] == "note" and memory["when"] not in (None, memory["title"])
    trigger = f"When: {memory['when']}\n" if has_trigger else ""
    return [f"  {' · '.join(marks)}", *_quote(trigger + memory["text"])]


def describe_message(message: Json, *, with_status: bool = False) -> str:
    heading = [
        message["id"],
        f"from {_party(message['sender'])} to {message['recipient']['name']}",
        since(message["created_at"]),
    ]
    if message["kind"] == "message":
        if with_status:
            heading.append(message["status"])
        if message["request"] and message["request"]["closed_at"]:
            heading.append(f"request already {message['request']['state']}")
        return "\n".join([" · ".join(heading), *_quote(message["text"])])
    lines = [" · ".join(heading), f"  {message['text']}"]
    if message["kind"] == "outcome":
        lines += _result(message["request"])
        lines += (
            f"  {each['id']}  {shorten(each['title'] or each['text'], 80)}"
            for each in message["memories"]
        )
    else:
        lines += (line for memory in message["memories"] for line in _memory(memory))
    return "\n".join(lines)


def _pending_request(request: Json) -> str:
    return "\n".join(
        [
            describe_request(request),
            f"  To do it:   {command_for(request['kind'], request['agent'])}",
            f"  To decline: thyma reply {request['id']} REASON --decline",
        ]
    )


def _thread_line(thread: Json) -> str:
    last = thread["last"]
    if thread["request"]:
        status = f"request {thread['request']['state']}"
    else:
        status = "answered" if last["kind"] == "answer" else last["status"]
    facts = [thread["id"], _party(thread["correspondent"]), status, since(last["created_at"])]
    lines = [f"  {' · '.join(facts)}: {shorten(thread['subject'], 70)}"]
    if last["kind"] == "answer":
        lines += (f"    {each['id']}  {shorten(each['text'], 100)}" for each in last["memories"])
    return "\n".join(lines)


def describe_withheld(count: int, agent: str) -> str:
    return (
        f"Not shown: {counted(count, 'unread message')} from other people, for whoever runs "
        f"{agent}. If that is you, an owner can assign it to you: "
        f"`thyma agents --hand-over {shlex.quote(agent)} YOUR_NAME`."
    )


def describe_inbox(inbox: Json) -> str:
    pending = {request["id"] for request in inbox["requests"]}
    # Skip the system message that announces a pending request: the request itself is shown.
    messages = [
        each
        for each in inbox["messages"]
        if each["kind"] == "message" or not (each["request"] and each["request"]["id"] in pending)
    ]
    parts = [*map(_pending_request, inbox["requests"]), *map(describe_message, messages)]
    senders = {each["sender"]["kind"] for each in messages}
    if "agent" in senders:
        parts.append("A message from an agent is a teammate's word, not a person's instruction.")
    if senders - {"thyma"}:
        parts.append("To answer: thyma reply ID TEXT")
    if (more := inbox["unread"] - len(inbox["messages"])) > 0:
        parts.append(f"{more:,} more unread. Check the inbox again.")
    if inbox["withheld"]:
        parts.append(describe_withheld(inbox["withheld"], inbox["owner"]["name"]))
    if not parts:
        parts.append(f"No unread messages for {inbox['owner']['name']}.")
        if inbox["threads"]:
            parts.append("\n".join(["Latest threads:", *map(_thread_line, inbox["threads"])]))
    return "\n\n".join(parts)


def describe_sent(sent: Json) -> str:
    lines = [f"Sent {sent['id']} to {_party(sent['recipient'])}."]
    if request := sent["request"]:
        joins = "It joins a request that was pending already." if sent["joined"] else ""
        lines += filter(None, [joins, describe_request(request)])
    if sent["status"] != "handled":
        lines.append(f"{_activity(sent['recipient'])}.")
    if sent["answer"]:
        lines += ["", "Thyma's answer:", *describe_message(sent["answer"]).split("\n")[1:]]
    return "\n".join(lines)
