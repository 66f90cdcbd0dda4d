"""32 agents write while each process is killed in turn."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import httpx

from tests.support.clients import Api, ok, wait_for

AGENTS = 32


class Crowd:
    """Each agent retries a write under one key until it is acknowledged, as the CLI does."""

    def __init__(self, url, token):
        self.acknowledged = {}
        self.retries = 0
        self._url, self._token = url, token
        self._stopping = threading.Event()
        self._pool = ThreadPoolExecutor(AGENTS)
        self._agents = [self._pool.submit(self._work, f"agent-{n}") for n in range(AGENTS)]

    def _work(self, agent):
        with Api(self._url, self._token, "default") as api:
            for number in count():
                text = f"Fact {number} of {agent}"
                body = {"agent": agent, "type": "semantic", "text": text}
                memory = wait_for(lambda body=body: self._attempt(api, body), 90)
                self.acknowledged[text] = memory["id"]
                if self._stopping.wait(0.3):
                    return

    def _attempt(self, api, body):
        try:
            reply = api.post("memories", json=body, headers={"Idempotency-Key": body["text"]})
            if reply.status_code != 503:
                return ok(reply)
        except httpx.TransportError:
            pass
        self.retries += 1
        self._stopping.wait(0.2)
        return None

    def wait_for_writes(self):
        wanted = len(self.acknowledged) + 2 * AGENTS
        wait_for(
            lambda: len(self.acknowledged) >= wanted or any(a.done() for a in self._agents), 90
        )
        assert [agent.result() for agent in self._agents if agent.done()] == []

    def stop(self):
        self._stopping.set()
        self._pool.shutdown()
        for agent in self._agents:
            agent.result()


def test_no_acknowledged_write_is_lost_or_doubled(new_stack):
    stack = new_stack()
    url = stack.up()
    api = stack.client(url)
    crowd = Crowd(url, api.token)
    try:
        crowd.wait_for_writes()

        # Frozen, so that it stays down and does not even refuse a connection.
        redis = stack.pids()["redis"]
        os.kill(redis, signal.SIGSTOP)
        crowd.wait_for_writes()
        assert api.recall("agent-0", "Fact 0 of agent-0")
        assert crowd.retries == 0

        for name in ("redis", "web", "worker", "beat", "postgres", "supervisor"):
            victim = stack.pids()[name]
            os.kill(victim, signal.SIGKILL)
            if name == "supervisor":
                wait_for(lambda: "supervisor" not in stack.pids())
                stack.run("stats", "agent-0")  # Any agent's next command starts it again.
            wait_for(lambda name=name, victim=victim: stack.pids().get(name, victim) != victim)
            crowd.wait_for_writes()
    finally:
        crowd.stop()

    assert crowd.retries > 0
    stored = [memory for n in range(AGENTS) for memory in api.export(f"agent-{n}")]
    assert sorted((m["text"], m["id"]) for m in stored) == sorted(crowd.acknowledged.items())
    assert {memory["times_written"] for memory in stored} == {1}
    assert "/default/" not in (stack.path / "logs/web.log").read_text()
    assert stack.pids().keys() == {"supervisor", "postgres", "redis", "web", "worker", "beat"}
