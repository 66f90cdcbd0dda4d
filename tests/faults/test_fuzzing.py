"""Mangled input breaks none of our parsers, and no import breaks the server."""

import json
import os
import random
import subprocess
import sys

import pytest

from tests import ROOT
from tests.faults.parsers import TARGETS, with_one_value_wrong
from tests.memories.transfer.conftest import bring  # noqa: F401
from tests.memories.transfer.test_archive import lived_in  # noqa: F401

ROUNDS = os.environ.get("FUZZ_ROUNDS", "600")


@pytest.mark.parametrize("name", TARGETS)
def test_mangled_input_is_read_quickly_or_refused(name):
    command = [sys.executable, "-m", "tests.faults.parsers", name, ROUNDS]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.usefixtures("lived_in")
def test_an_export_with_wrong_values_leaves_a_project_that_works(api, new_team):
    lines = api.get("export").content.splitlines()
    records = [json.loads(line) for line in lines[1:-1] if len(line) < 10_000]
    chance, failures = random.Random(1), []
    for _ in range(int(ROUNDS) // 40):
        other = new_team().owner
        sent = [with_one_value_wrong(r, chance) if chance.random() < 0.5 else r for r in records]
        sent = [r for r in sent if isinstance(r, dict) and "\\u0000" not in json.dumps(r)]
        replies = [other.post("imports", json={"records": sent})]
        replies += [other.get(path) for path in ("export", "experience", "procedures", "changes")]
        replies.append(other.post("context", json={"agent": "ops", "task": "make ship for Acme"}))
        replies.append(other.post("undo", json={}))
        failures += [(each.url.path, each.text) for each in replies if each.status_code != 200]
    assert failures == []
