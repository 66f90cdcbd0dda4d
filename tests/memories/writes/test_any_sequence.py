"""Seeded sequences of every kind of change, by two people, checked after each step."""

import os
import random

import pytest
from django.db.models import Q

from memories.journal import State
from memories.models import Memory, Revision
from tests.support.clients import ok

SEEDS = int(os.environ.get("SEQUENCE_SEEDS", 3))
CHANGES = 30
AGENTS = ("ops", "eu", "us")
TEXTS = [f"The depot ships {goods}" for goods in ("apples", "bricks", "candles", "drums", "easels")]


class Sequence:
    def __init__(self, team, seed):
        self.chance = random.Random(seed)
        self.memories = Memory.objects.filter(project=team.project).order_by("id")
        self.owner, self.member, self.viewer = team.owner, team.member(), team.member("viewer")
        self.changes, self.undos = [self.owner.learn_all("ops", TEXTS[:3])["change"]], []

        self.regrets = iter(())

    def snapshot(self):
        return {
            memory.public_id: (
                *(memory.text, memory.private, memory.pinned, memory.times_written),
                *(memory.is_live, memory.successor_id, memory.follows_original),
            )
            for memory in self.memories.all()
        }

    def pick(self, *conditions, **wanted):
        """Mostly one that suits the step, and now and then any at all."""
        suitable = self.memories.filter(*conditions, **wanted) if self.chance.random() < 0.9 else []
        return self.chance.choice(list(suitable) or list(self.memories.all()) or [Memory()])

    def request(self):
        choice = self.chance.choice
        agent, text = choice(AGENTS), choice(TEXTS)
        one = self.pick(deleted_at=None)
        other = self.pick(~Q(pk=one.pk), deleted_at=None, agent=one.agent_id)
        anybodys = self.pick(deleted_at=None)
        trashed = self.pick(deleted_at__isnull=False, successor=None)
        fact = {"agent": agent, "type": "semantic", "text": text}
        rule = {"agent": agent, "type": "procedural", "when": "asked", "then": text}
        listed = [{"id": str(each), "version": each.version} for each in (one, other)]
        step = choice(
            [
                {"action": "merge", "survivor": str(one)},
                {"action": "rewrite", "into": {"text": text}},
                {"action": "delete"},
            ]
        )
        name = one.agent.name if one.pk else agent
        plan = {"thyma_compaction_plan": 1, "agent": name, "steps": [step | {"memories": listed}]}
        requests = [
            (3, "POST", "memories", fact | {"private": self.chance.random() < 0.2}),
            (2, "POST", "memories", choice([fact, fact, rule]) | {"replaces": str(one)}),
            (2, "PATCH", f"memories/{one}", {"text": text, "version": one.version}),
            (2, "PATCH", f"memories/{one}", {"private": not one.private}),
            (3, "POST", f"memories/{one}/replace", {"successor": str(choice([other, anybodys]))}),
            (2, "DELETE", f"memories/{one}", None),
            (2, "POST", f"memories/{trashed}/restore", None),
            (4, "POST", f"agents/{agent}/bootstrap", {"source": name}),
            (3, "POST", f"agents/{name}/compaction/apply", plan),
            (0.5, "POST", f"agents/{agent}/wipe", {}),
            (1, "POST", f"memories/{self.pick()}/purge", {}),
            (2, "POST", "undo", {}),
            (2, "POST", "undo", {"change": choice(self.changes[-8:] or ["none"])}),
            (3, "POST", "undo", {"change": choice(self.undos[-5:] or ["none"])}),
        ]
        return self.chance.choices(requests, [weight for weight, *_ in requests])[0][1:]

    def regret(self, old, new, change):
        """Second thoughts about a replacement, which chance alone seldom lines up."""
        yield "POST", "undo", {"change": change}
        redo = (self.undos or ["none"])[-1]
        yield "POST", f"memories/{new}/replace", {"successor": old}
        yield "POST", "undo", {"change": redo}

    def step(self):
        regret = next(self.regrets, None) if self.chance.random() < 0.8 else None
        method, path, body = regret or self.request()
        caller = self.owner if self.chance.random() < 0.7 else self.member
        before = self.snapshot()
        response = caller.request(method, path, json=body)
        print(method, path, body, response.status_code)
        assert response.status_code < 500, response.text
        reply, after = response.json(), self.snapshot()
        if response.status_code == 200 and path.endswith("purge"):
            self.check_purge(caller, reply, before[path.split("/")[1]][0], before, after)
        elif change := reply.get("change"):
            assert before.keys() <= after.keys(), "only a purge erases"
            if self.chance.random() < 0.3:
                change = self.check_undo_and_redo(change, before, after)
            (self.undos if path == "undo" else self.changes).append(change)
            if path.endswith("replace") and not regret:
                self.regrets = self.regret(path.split("/")[1], body["successor"], change)
        else:
            assert after == before, "what is refused or reports no change changes nothing"

    def check_purge(self, caller, reply, text, before, after):
        assert not after.keys() & reply["ids"]
        if caller is self.owner:
            assert before.keys() - after.keys() == set(reply["ids"])
            for memory_id in after.keys() - set(reply["same_text"]):
                history = ok(caller.get(f"memories/{memory_id}/history", params={"limit": 1000}))
                assert text not in [revision["text"] for revision in history["revisions"]]

    def check_undo_and_redo(self, change, before, after):
        undone = self.owner.undo(change=change)
        now = self.snapshot()
        assert undone["skipped"] == {}
        assert {memory_id: now[memory_id] for memory_id in before} == before
        assert not self.memories.filter(public_id__in=now.keys() - before, deleted_at=None)
        redone = self.owner.undo(change=undone["change"])
        assert (redone["skipped"], self.snapshot()) == ({}, after)
        return redone["change"]

    def check_store(self):
        memories = self.memories.in_bulk()
        revisions = Revision.objects.filter(memory__in=memories).order_by("id")
        latest = dict(revisions.values_list("memory", "state"))
        for memory in memories.values():
            assert State(**latest[memory.pk]) == State.of(memory), "the journal ends at today"
            assert not (memory.is_live and memory.successor_id)
            resolved(memory, memories)
            if memory.is_live and not memory.private:
                check_copy(memory, memories)
        self.check_what_is_served(memories.values())

    def check_what_is_served(self, memories):
        reader = self.chance.choice(AGENTS)
        live = [memory for memory in memories if memory.is_live]
        shared = {memory.text for memory in live if not memory.private}
        own = {memory.text for memory in live if memory.agent.name == reader}
        for api, expected in ((self.owner, shared | own), (self.viewer, shared)):
            assert {each["text"] for each in api.recall(reader, "depot", limit=500)} == expected


def resolved(memory, memories):
    passed = set()
    while memory.successor_id:
        assert memory not in passed, "successors make a cycle"
        passed.add(memory)
        memory = memories[memory.successor_id]
    return memory


def check_copy(copy, memories):
    if copy.follows_original and copy.original_id:
        original = resolved(memories[copy.original_id], memories)
        assert not original.private, f"{copy} is served, and {original} is private"
        assert original.trash_reason != "deleted", f"{copy} is served, and {original} was deleted"
        assert not original.is_live or copy.text == original.text, f"{copy} missed a correction"


@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_store_stays_sound_under_any_sequence_of_changes(team, seed):
    sequence = Sequence(team, seed)
    while len(sequence.changes) < CHANGES:
        sequence.step()
        sequence.check_store()
