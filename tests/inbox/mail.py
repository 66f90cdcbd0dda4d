"""The inbox's routes, for tests."""

import json

from tests.support.clients import ok

MOVE = "Move your long memory entries into Thyma memories."
NEAR_LIMIT = "Your memory file is near its limit. Tidy it with Thyma memory pointers."
RELAY = "Ask impl_api to tidy its memory file with Thyma memory pointers."
FIND = "Find the rule we saved about scheduler merges."


def send(api, to, text, sender=None, **more):
    return ok(api.post("messages", json={"to": to, "text": text, "from": sender or "", **more}))


def reply(api, to_id, text, **more):
    return ok(api.post(f"messages/{to_id}/reply", json={"text": text, **more}))


def ask(api, agent, kind="tidy", sender=""):
    return ok(api.post("requests", json={"agent": agent, "kind": kind, "from": sender}))


def inbox(api, agent="", **query):
    return ok(api.get("inbox", params={"agent": agent, **query}))


def read(api, agent=""):
    found = inbox(api, agent)
    ok(api.post("inbox/read", json={"agent": agent, "ids": [m["id"] for m in found["messages"]]}))
    return found


def thread(api, sent, agent=""):
    return ok(api.get(f"threads/{sent['thread']}", params={"agent": agent}))["messages"]


def request_of(api, sent):
    return ok(api.get(f"requests/{sent['request']['id']}"))


def events(response):
    """Each server-sent event, as (name, id, data)."""
    assert response.status_code == 200
    fields = {}
    for line in response.iter_lines():
        if line:
            name, _, value = line.partition(": ")
            fields[name] = value
        elif "event" in fields:
            yield fields["event"], fields["id"], json.loads(fields["data"])
            fields = {}


def messages_in(stream):
    return (data for name, _, data in stream if name == "message")
