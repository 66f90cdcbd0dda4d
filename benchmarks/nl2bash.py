"""Builds a recall set from NL2Bash (Lin et al. 2018, MIT licence), which it downloads once.

In NL2Bash, people describe shell commands in English. A command's first description becomes a
memory, and a later one in different words becomes a task that should find it.
No command is executed.
"""

import hashlib
import json
import random
import re
import sys
from collections import defaultdict
from pathlib import Path

import httpx

from benchmarks.stack import Json
from thyma.shared.home import cache_dir

NL2BASH = "nl2bash"
URL = (
    "https://raw.githubusercontent.com/TellinaTool/nl2bash/"
    "466c5fe873ab08c7cc0112ea1521cc6ad9c20992/data/bash"
)
# Line N of all.nl describes line N of all.cm.
SHA256 = {
    "all.cm": "3a72eaced7fa14a0938354cefc42b2dcafb2d47297102f1279086e18c3abe57e",
    "all.nl": "1db0c529c350b463919624550b8f5882a97c42ad5051c7d49fbc496bc4e8b770",
}
STORE_SIZE = 2000
# A description that shares this much of its words with the memory is too easy to be a task.
MAX_OVERLAP = 0.5


def nl2bash_folder(data: Path) -> Path:
    """Return `data` if it has an NL2Bash set, or else a folder in the cache with one."""
    if (data / "recall" / f"{NL2BASH}.memories.jsonl").is_file():
        return data
    folder = cache_dir() / NL2BASH
    (folder / "recall").mkdir(parents=True, exist_ok=True)
    memories, tasks = build_set(_lines(folder / "all.cm"), _lines(folder / "all.nl"))
    for name, rows in (("memories", memories), ("tasks", tasks)):
        text = "".join(f"{json.dumps(row)}\n" for row in rows)
        (folder / "recall" / f"{NL2BASH}.{name}.jsonl").write_text(text, "utf-8")
    return folder


def build_set(commands: list[str], descriptions: list[str]) -> tuple[list[Json], list[Json]]:
    """Return the memories and the tasks. Commands without a task fill up the store."""
    by_command, seen = defaultdict(list), set()
    for command, description in zip(commands, descriptions, strict=True):
        # A task that repeats a memory's words exactly would test nothing.
        if (key := description.strip(" .").casefold()) not in seen:
            seen.add(key)
            by_command[command.strip()].append(description.strip())
    reworded, others = {}, []
    for first, *later in by_command.values():
        if different := [text for text in later if _word_overlap(first, text) < MAX_OVERLAP]:
            reworded[first] = different[0]
        else:
            others.append(first)
    random.Random(1).shuffle(others)
    memories = [
        {"id": f"c{number}", "agent": "team", "type": "semantic", "text": text}
        for number, text in enumerate([*reworded, *others][:STORE_SIZE])
    ]
    tasks = [
        {"agent": "team", "task": text, "relevant": [f"c{number}"], "kind": "reworded"}
        for number, text in enumerate(reworded.values())
    ]
    return memories, tasks


def _word_overlap(first: str, second: str) -> float:
    """The Jaccard index of two texts' words."""
    a, b = (set(re.findall(r"\w+", text.casefold())) for text in (first, second))
    return len(a & b) / len(a | b)


def _lines(path: Path) -> list[str]:
    """Read one of NL2Bash's files, downloading it first if it is missing."""
    url = f"{URL}/{path.name}"
    if not path.exists():
        print(f"Downloading {url}", file=sys.stderr)
        try:
            path.write_bytes(httpx.get(url, timeout=60).raise_for_status().content)
        except httpx.HTTPError as error:
            sys.exit(f"The download failed: {error}\nSave that file as {path} and run this again.")
    content = path.read_bytes()
    if hashlib.sha256(content).hexdigest() != SHA256[path.name]:
        sys.exit(f"{path} has the wrong checksum. Delete it to download it again.")
    return content.decode().removesuffix("\n").split("\n")
