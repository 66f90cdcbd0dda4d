"""The benchmark data: labelled stores, and generated memories for large stores."""

import argparse
import json
import random
from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import pairwise
from pathlib import Path
from pydoc_data.topics import topics

from benchmarks.nl2bash import NL2BASH
from benchmarks.stack import Json

OWN_DATA = Path(__file__).with_name("own_data")
_AGENTS = ("billing", "support", "devops", "frontend", "data", "code-review")


def data_folder(text: str) -> Path:
    """An argparse type: a folder with at least one labelled store."""
    if not any(Path(text).glob("recall/*.memories.jsonl")):
        raise argparse.ArgumentTypeError(f"{text} has no recall/NAME.memories.jsonl")
    return Path(text)


def add_data_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data",
        type=data_folder,
        nargs="?",
        default=OWN_DATA,
        help="a folder with recall/, and optionally memory-files/ (default: benchmarks/own_data)",
    )


def read(data: Path, name: str) -> list[Json]:
    with (data / "recall" / f"{name}.jsonl").open(encoding="utf-8-sig") as lines:
        return [json.loads(line) for line in lines if line.strip()]


def read_cues(data: Path, name: str) -> dict[str, list[str]]:
    """By the `id` of their memory. A store need not have any."""
    path = data / "recall" / f"{name}.cues.tsv"
    lines = path.read_text("utf-8-sig").splitlines() if path.exists() else []
    return {label: cues for label, *cues in (line.strip().split("\t") for line in lines)}


def team_sets(data: Path) -> list[str]:
    """The names of the folder's labelled stores, other than NL2Bash."""
    found = (data / "recall").glob("*.memories.jsonl")
    return sorted({path.name.removesuffix(".memories.jsonl") for path in found} - {NL2BASH})


def filler_lines(data: Path, without: Collection[str] = ()) -> list[str]:
    """Lines of technical English, shuffled in a fixed order.

    They come from the folder's memory files, except those of the repositories in `without`.
    If it has none, they come from the language reference that is installed with Python.
    """
    files = (
        path
        for path in (data / "memory-files").glob("*/*")
        if path.is_file() and path.parent.name.partition("--")[2] not in without
    )
    texts = [path.read_text("utf-8", "replace") for path in files if "LICEN" not in path.name]
    texts = texts or list(topics.values())
    lines = sorted({line.strip() for text in texts for line in text.splitlines()})
    random.Random(1).shuffle(lines)
    return [line for line in lines if 40 < len(line) < 200]


def generate_memories(sources: Iterable[str], count: int, seed: int) -> list[Json]:
    """Generate distinct memories with a Markov chain, which keeps the sources' word frequencies."""
    followers = defaultdict(list)
    for text in sources:
        for word, follower in pairwise(["", *(w for w in text.split() if len(w) < 20), ""]):
            followers[word].append(follower)
    chance = random.Random(seed)
    texts: dict[str, None] = {}
    while len(texts) < count:
        words, word, length = list[str](), "", chance.randint(6, 18)
        while len(words) < length:
            if word := chance.choice(followers[word]):
                words.append(word)
        texts[" ".join(words)] = None
    kinds = ("semantic", "semantic", "episodic")
    return [
        {"agent": chance.choice(_AGENTS), "type": chance.choice(kinds), "text": text}
        for text in texts
    ]
