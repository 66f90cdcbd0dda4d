"""Seeded sequences of writes, moves and includes, checked against a plain model of the scopes."""

import os
import random
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace

import pytest

from projects.access import Caller
from projects.models import LicenceSource, Project
from projects.tokens import create_token
from tests.support.clients import Api, ok
from thyma.client.connection import locate
from thyma.offline.copy import LocalCopy
from thyma.offline.sync import Syncer

SEEDS = int(os.environ.get("SEQUENCE_SEEDS", 2))
STEPS = 30
AGENTS = ("ops", "eu")
QUERY = "the depot ships crates"
MARK = re.compile(r"lot\d+")


@dataclass(frozen=True)
class Stored:
    id: str
    # A project's name, or for a personal memory, its person's.
    place: str
    author: str
    agent: str
    type: str
    private: bool
    end_user: str | None


@dataclass
class Reader:
    person: str
    project: str
    client: Api
    reaches_personal: bool = True
    end_user: str | None = None


class World:
    """Ada owns the projects a, b and c. Bob is a second owner of a, and of nothing else."""

    def __init__(self, team, tmp_path, seed):
        self.chance, self.url, self.folder = random.Random(seed), team.url, tmp_path
        self.memories, self.includes, self.count = {}, set(), 0
        # What each place has ever held, apart from end users' memories.
        self.held = defaultdict(set)
        self.seen = Counter()
        self.ids = {"a": team.project.public_id}
        for name in "bc":
            self.ids[name] = ok(team.owner.post("/projects", json={"name": name}))["id"]
            project = Project.objects.get(public_id=self.ids[name])
            project.licences.create(source=LicenceSource.ADMIN)

        def client(token, project):
            made = team.client(token)
            made.project_id = self.ids[project]
            return made

        self.ada = {name: client(team.owner.token, name) for name in "abc"}
        bob = create_token(Caller(user=team.add_user("owner"))).secret
        self.writers = [Reader("ada", name, self.ada[name]) for name in "abc"]
        self.writers.append(Reader("bob", "a", client(bob, "a")))
        self.readers = [
            *self.writers,
            Reader("ada", "a", team.narrowed(), reaches_personal=False),
            Reader("ada", "a", team.narrowed(user_id="c-1"), False, end_user="c-1"),
            Reader("ada", "b", self.ada["b"], False, end_user="c-2"),
        ]
        self.syncers = {id(reader): Syncer() for reader in self.readers}

    def expected(self, reader, agent, *, episodes=False):
        def is_served(memory):
            is_shared = memory.type == "semantic" and not memory.private
            if memory.place in ("ada", "bob"):
                return reader.reaches_personal and memory.place == reader.person
            if memory.place != reader.project:
                is_included = (reader.project, memory.place) in self.includes
                return is_included and is_shared and not memory.end_user
            if memory.end_user not in (None, reader.end_user):
                return False
            if reader.client.token == self.readers[5].client.token and not memory.end_user:
                return is_shared
            is_own_episode = not memory.private and memory.author == reader.person
            by_recall = episodes and is_own_episode and not reader.end_user
            return is_shared or memory.agent == agent or by_recall

        return {mark for mark, memory in self.memories.items() if is_served(memory)}

    def new_text(self):
        self.count += 1
        return f"lot{self.count}", f"The depot ships crates of lot{self.count}"

    def write(self):
        choice = self.chance.choice
        writer, agent = choice(self.writers), choice(AGENTS)
        kind = choice(["semantic", "semantic", "episodic"])
        scope = choice(
            [{}, {}, {"private": True}, {"personal": True}, {"user_id": choice(["c-1", "c-2"])}]
        )
        mark, text = self.new_text()
        reply = writer.client.write(agent, kind, text=text, **scope)
        place = writer.person if "personal" in scope else writer.project
        stored = Stored(
            reply["id"], place, writer.person, agent, kind, "private" in scope, scope.get("user_id")
        )
        self.memories[mark] = stored
        for other in (MARK.search(each["text"])[0] for each in reply["similar"]):
            self.seen["similar"] += 1
            assert (self.memories[other].place, self.memories[other].end_user) == (
                place,
                stored.end_user,
            )

    def holder_of(self, memory):
        return (
            self.writers[3].client
            if memory.place == "bob"
            else self.ada.get(memory.place, self.ada["a"])
        )

    def edit(self):
        old, memory = self.chance.choice(sorted(self.memories.items()))
        mark, text = self.new_text()
        self.holder_of(memory).edit({"id": memory.id}, text=text)
        self.memories[mark] = self.memories.pop(old)

    def delete(self):
        mark, memory = self.chance.choice(sorted(self.memories.items()))
        client, path = self.holder_of(memory), f"memories/{memory.id}"
        ok(
            client.delete(path)
            if self.chance.random() < 0.5
            else client.post(f"{path}/purge", json={})
        )
        del self.memories[mark]

    def move(self):
        mark, memory = self.chance.choice(sorted(self.memories.items()))
        place = self.chance.choice(sorted({*"abc", "ada"} - {memory.place}))
        body = {"to": self.ids.get(place, "@me")}
        client = self.ada.get(memory.place, self.ada["a"])
        reply = client.post(f"memories/{memory.id}/move", json=body)
        is_bobs = memory.place == "bob" or (memory.private and memory.author == "bob")
        assert reply.is_success == (not is_bobs and not memory.end_user), reply.text
        if reply.is_success and self.chance.random() < 0.3:
            client.undo(change=reply.json()["change"])
        elif reply.is_success:
            private = memory.private and place != "ada"
            self.memories[mark] = replace(
                memory, id=reply.json()["id"], place=place, author="ada", private=private
            )

    def toggle_include(self):
        here, other = self.chance.sample("abc", 2)
        if (here, other) in self.includes:
            ok(self.ada[other].delete(f"includes/{self.ids[here]}"))
            self.includes -= {(here, other), (other, here)}
        else:
            ok(self.ada[here].put(f"includes/{self.ids[other]}"))
            self.includes.add((here, other))

    def step(self):
        steps = [self.write] * 4 + [self.toggle_include] * 2
        changes = [self.delete, self.edit, self.edit, self.move, self.move]
        self.chance.choice(steps + changes * bool(self.memories))()
        for mark, memory in self.memories.items():
            if not memory.end_user:
                self.held[memory.place].add(mark)

    def local_copy(self, reader, agent):
        environment = {"THYMA_URL": self.url, "THYMA_TOKEN": reader.client.token}
        target = locate(self.folder, environment, project=reader.client.project_id)
        self.syncers[id(reader)].sync(target.connect(), [agent])
        copy = LocalCopy.find(target)
        return b"".join([*copy.shared.lines(), *copy.own(agent).lines()]).decode()

    def check_counts(self, reader, agent, whose):
        """Lists and counts cover one project, or one of its end users."""
        here = {
            mark: memory
            for mark, memory in self.memories.items()
            if (memory.place, memory.end_user) == (reader.project, reader.end_user)
        }
        listed = ok(reader.client.get("memories", params={"limit": 100, **whose}))
        assert {MARK.search(each["text"])[0] for each in listed["memories"]} == here.keys()
        assert listed["count"] == len(here)
        stats = reader.client.get(f"agents/{agent}/stats", params=whose)
        counted = sum(stats.json()["counts"].values()) if stats.status_code != 404 else 0
        assert counted == sum(memory.agent == agent for memory in here.values())

    def check(self, reader):
        agent = self.chance.choice(AGENTS)
        whose = {"user_id": reader.end_user} if reader.end_user else {}
        found = reader.client.recall(agent, QUERY, limit=100, **whose)
        assert {MARK.search(each["text"])[0] for each in found} == self.expected(
            reader, agent, episodes=True
        )
        expected = self.expected(reader, agent)
        briefing = reader.client.context(agent, QUERY, limit=self.chance.choice([1, 20]), **whose)
        assert set(MARK.findall(briefing["prompt_block"])) <= expected
        assert briefing["memory_count"] + briefing["omitted"] == len(expected)
        # A notice is about a memory that was served in this project, and may be gone by now.
        noticed = set(MARK.findall(briefing["notice"]))
        assert noticed <= (set() if reader.end_user else self.held[reader.project])
        self.seen["notice"] += len(noticed)
        self.check_counts(reader, agent, whose)
        if not reader.end_user:
            assert set(MARK.findall(self.local_copy(reader, agent))) == expected


@pytest.mark.parametrize("seed", range(SEEDS))
def test_everybody_is_served_their_scopes_and_nothing_else(
    team, tmp_path, monkeypatch, settings, seed
):
    settings.EMBEDDING_MODEL = "none"
    monkeypatch.setenv("THYMA_HOME", str(tmp_path / "home"))
    world = World(team, tmp_path, seed)
    for _ in range(STEPS):
        world.step()
        for reader in world.chance.sample(world.readers, 2):
            world.check(reader)
    for reader in world.readers:
        world.check(reader)
    if seed == 0:
        # Otherwise their checks could pass by never running.
        assert (+world.seen).keys() == {"similar", "notice"}
