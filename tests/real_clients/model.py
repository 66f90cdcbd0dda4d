"""A scripted model on loopback. It speaks each client's protocol, and keeps what it was sent."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Call(NamedTuple):
    """A call of one of the client's tools. For Codex, text in place of arguments is a patch."""

    tool: str
    arguments: dict | str
    namespace: str | None = None


def anthropic(call, call_id):
    message = {"id": f"msg_{call_id}", "type": "message", "role": "assistant", "model": "mock"}
    usage = {"input_tokens": 1, "output_tokens": 1}
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "done"}
    if call:
        block = {"type": "tool_use", "id": call_id, "name": call.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)}
    stop = {"stop_reason": "tool_use" if call else "end_turn"}
    return [
        {"type": "message_start", "message": message | {"content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": usage},
        {"type": "message_stop"},
    ]


def responses(call, call_id):
    content = [{"type": "output_text", "text": "done"}]
    item = {"type": "message", "role": "assistant", "id": call_id, "content": content}
    if call and isinstance(call.arguments, str):
        item = {"type": "custom_tool_call", "call_id": call_id, "name": call.tool}
        item["input"] = call.arguments
    elif call:
        item = {"type": "function_call", "call_id": call_id, "name": call.tool}
        item |= {"arguments": json.dumps(call.arguments), "namespace": call.namespace}
    return [
        {"type": "response.created", "response": {"id": call_id}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": call_id}},
    ]


def chat(call, call_id, key="delta"):
    message = {"role": "assistant", "content": None if call else "done"}
    if call:
        function = {"name": call.tool, "arguments": json.dumps(call.arguments)}
        message["tool_calls"] = [
            {"index": 0, "id": call_id, "type": "function", "function": function}
        ]
    choice = {"index": 0, key: message, "finish_reason": "tool_calls" if call else "stop"}
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    return [{"id": call_id, "created": 1, "model": "mock", "choices": [choice], "usage": usage}]


def gemini(call, _):
    part = (
        {"functionCall": {"name": call.tool, "args": call.arguments}} if call else {"text": "done"}
    )
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return [{"candidates": [candidate]}]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        call, call_id = self.server.next_call(body)
        if "/chat/completions" in self.path and not body.get("stream"):
            return self.reply("application/json", json.dumps(chat(call, call_id, "message")[0]))
        if ":generateContent" in self.path:
            return self.reply("application/json", json.dumps(gemini(call, call_id)[0]))
        protocols = {"/messages": anthropic, "/responses": responses, "/chat/": chat, "": gemini}
        protocol = next(speak for part, speak in protocols.items() if part in self.path)
        events = [
            (f"event: {event['type']}\n" if "type" in event else "")
            + f"data: {json.dumps(event)}\n\n"
            for event in protocol(call, call_id)
        ]
        end = "data: [DONE]\n\n" if protocol is chat else ""
        return self.reply("text/event-stream", "".join(events) + end)

    def reply(self, content_type, text):
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


class Subagent:
    """A second conversation, whose requests hold its task but not its parent's prompt."""

    def __init__(self, task="", parents_prompt="", script=()):
        self.task, self.parents_prompt, self.script = task, parents_prompt, list(script)
        self.requests = []
        self.done = threading.Event()

    def sent(self, request):
        return self.task in request and self.parents_prompt not in request

    def next_call(self, request):
        self.requests.append(request)
        while self.script and callable(self.script[0]):
            self.script.pop(0)()
        if not self.script:
            self.done.set()
        return self.script.pop(0) if self.script else None, f"subcall_{len(self.requests)}"


class ScriptedModel(ThreadingHTTPServer):
    """Makes the calls of its script in turn, and then says "done". A function in it is run."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script = []
        # As JSON text: the first, then the one after each call, then any that follow "done".
        self.requests = []
        self.subagent = Subagent()
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def next_call(self, body):
        # A request that offers no tools is a client's errand, such as finding a title.
        if not body.get("tools"):
            return None, "errand"
        request = json.dumps(body, ensure_ascii=False)
        if self.subagent.sent(request):
            return self.subagent.next_call(request)
        self.requests.append(request)
        while self.script and callable(self.script[0]):
            self.script.pop(0)()
        return self.script.pop(0) if self.script else None, f"call_{len(self.requests)}"

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
