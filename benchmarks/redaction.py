"""Measures how many secrets redaction finds, how much else it alters, and how its time grows.

    python -m benchmarks.redaction
    python -m benchmarks.redaction --data DATA    # also on real text

The secrets are generated. Nothing here executes a command that it reads.
"""

import argparse
import json
import random
import string
import sys
import time
import uuid
from base64 import b64encode, urlsafe_b64encode
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import median

from benchmarks.data import data_folder
from benchmarks.report import Report
from thyma.files.document import parse
from thyma.files.textfile import read_file
from thyma.shared.text.limits import KIB
from thyma.shared.text.redaction import redact

FOUND = 0.99
ALTERED_IN_1000 = 1
# The time per byte at the largest size, over that at the smallest.
GROWTH = 2
SIZES = (16 * KIB, 64 * KIB, 256 * KIB)
# A secret has leaked if this many of its characters are left in a row.
LEAK_LENGTH = 6

_FOLDER = Path(__file__).with_name("redaction_data")
_BASE62 = string.ascii_letters + string.digits


def _drawn(alphabet: str, *lengths: int) -> Callable[[random.Random], str]:
    return lambda chance: "".join(chance.choices(alphabet, k=chance.choice(lengths)))


GENERATORS: dict[str, Callable[[random.Random], str]] = {
    "letters and digits, 12 to 40": _drawn(_BASE62, 12, 16, 20, 24, 32, 40),
    "base64": lambda chance: b64encode(chance.randbytes(chance.choice((18, 24, 32)))).decode(),
    "URL-safe base64": lambda chance: urlsafe_b64encode(chance.randbytes(24)).decode(),
    "hexadecimal, 32 to 64": _drawn("0123456789abcdef", 32, 40, 48, 64),
    "lower case and digits, 20 to 32": _drawn(string.ascii_lowercase + string.digits, 20, 32),
    "with symbols, 16 to 24": _drawn(_BASE62 + "!@#$%^&*", 16, 20, 24),
    "with all punctuation but quotes": _drawn(_BASE62 + "!#$%&()*+,-./:;<=>?@[]^_{|}~", 16, 24, 32),
    "Django keys": _drawn(string.ascii_lowercase + string.digits + "!@#$%^&*(-_=+)", 50),
}

_KEY = "Zq8" * 12
REPEATED = {
    "glued tokens": "dop_v1_" + "0f" * 32,
    "glued AWS keys": "AKIA" + "Q7" * 8,
    "glued JWTs": f"eyJ{_KEY}.{_KEY}.{_KEY}",
    "mixed tokens": f"ghp_{_KEY}AKIA{'Q7' * 8}sk-{_KEY}",
    "starts of tokens": "sk-eyJ-SG.",
    "starts of private keys": "-----BEGIN PRIVATE" + " KEY-----Comment: ",
    "assignments": "password=",
    "open quotes": 'token="\\',
    "sentences": "password for a b c ",
    "URLs": "://a:",
    "commands": "curl mysql echo a|",
    "flags": "--a-",
    "marks": "key [REDACTED:secret]x9Qz7Kw2",
    "random words": "key x9Qz7Kw2 ",
    "hashes after a key": "key " + f"{'0123456789abcdef' * 4} " * 12,
    "one random word": _KEY,
    "spaces": "password" + " " * 1000,
    "punctuation": "'\"`<@a(",
}


def _lines(name: str) -> list[str]:
    return (_FOLDER / name).read_text(encoding="utf-8").splitlines()


def forms() -> list[str]:
    """Texts with § where a secret stands."""
    return [line.replace("\\n", "\n").replace("\\e", "\x1b") for line in _lines("forms.txt")]


def harmless(chance: random.Random) -> list[str]:
    """Texts without a secret. Most contain a hash, an ID or another random-looking value."""
    values = {
        "sha": chance.randbytes(20).hex(),
        "short": chance.randbytes(4).hex(),
        "sha256": chance.randbytes(32).hex(),
        "uuid": uuid.UUID(bytes=chance.randbytes(16), version=4),
        "base64": b64encode(chance.randbytes(33)).decode(),
        "id": _drawn(_BASE62, 14, 24)(chance),
    }
    return [line.format_map(values) for line in _lines("harmless.txt")]


def has_leaked(secret: str, redacted: str) -> bool:
    starts = range(len(secret) - LEAK_LENGTH + 1)
    return any(secret[start : start + LEAK_LENGTH] in redacted for start in starts)


def measure_found(
    name: str, texts: Sequence[str], rounds: int, report: Report, *, show: bool
) -> None:
    chance, shares = random.Random(name), []
    for kind, generate in GENERATORS.items():
        leaks = 0
        for text in [*texts] * rounds:
            secret = generate(chance)
            redacted = redact(text.replace("§", secret)).text
            if has_leaked(secret, redacted):
                leaks += 1
                if show:
                    print(f"  leaked: {redacted!r}")
        shares.append(1 - leaks / (len(texts) * rounds))
        report.figure(f"  {kind}", shares[-1])
    report.at_least(f"Found, in {len(texts)} {name}", sum(shares) / len(shares), FOUND)


def altered_in_1000(texts: Sequence[str], *, show: bool) -> float:
    altered = [(text, redact(text).text) for text in texts if redact(text).kinds]
    for text, redacted in altered if show else ():
        for line in set(text.splitlines()) - set(redacted.splitlines()):
            print(f"  altered: {line[:300]!r}")
    return 1000 * len(altered) / len(texts)


def cpu_seconds(text: str) -> float:
    started = time.process_time()
    redact(text)
    return time.process_time() - started


def measure_growth(report: Report) -> None:
    growths, slowest = [], 0.0
    for name, piece in REPEATED.items():
        texts = [(piece * size)[:size] for size in SIZES]
        seconds = [min(cpu_seconds(text) for _ in range(3)) for text in texts]
        print(f"  {name:<26}" + "".join(f"{1000 * each:10.1f}" for each in seconds), "ms")
        growths.append(seconds[-1] / SIZES[-1] / (seconds[0] / SIZES[0]))
        slowest = max(slowest, seconds[-1])
    report.figure(f"Slowest text of {SIZES[-1] // KIB} KiB", 1000 * slowest, "ms")
    report.at_most("Growth of the time per byte, worst text", max(growths), GROWTH)


def memory_file_entries(data: Path) -> Iterator[str]:
    for path in sorted((data / "memory-files").glob("*/*")):
        if path.is_file() and "LICEN" not in path.name:
            document = parse(read_file(path))
            yield from (document.text(block) for block in document.blocks)


def stored_memories(data: Path) -> Iterator[str]:
    for path in sorted(data.glob("recall/*.memories.jsonl")):
        for row in map(json.loads, path.read_text(encoding="utf-8-sig").splitlines()):
            yield "\n".join(row.get(field) or "" for field in ("title", "when", "then", "text"))


def measure_real_text(data: Path, report: Report, *, show: bool) -> None:
    commands = (data / "guard" / "ordinary.txt").read_text(encoding="utf-8").splitlines()
    for name, texts in (
        ("entries of memory files", list(memory_file_entries(data))),
        ("stored memories", list(stored_memories(data))),
        ("everyday commands", commands),
    ):
        share = altered_in_1000(texts, show=show)
        if texts is commands:
            # Some of these hold a password.
            report.figure(f"Altered in 1,000, of {len(texts):,} {name}", share)
        else:
            report.at_most(f"Altered in 1,000, of {len(texts):,} {name}", share, ALTERED_IN_1000)
    micros = sorted(1e6 * cpu_seconds(command) for command in commands)
    report.figure("CPU time for a command, median", median(micros), "µs")
    report.figure("CPU time for a command, p99", micros[len(micros) * 99 // 100], "µs")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=data_folder, help="the folder that holds memory-files/")
    parser.add_argument("--forms", type=Path, help="other forms, one a line, with § for the secret")
    parser.add_argument("--rounds", type=int, default=20, help="secrets of each kind in each form")
    parser.add_argument("--show", action="store_true", help="print each wrong answer")
    options = parser.parse_args()
    report, chance = Report(), random.Random(1)
    texts = options.forms.read_text("utf-8-sig").splitlines() if options.forms else forms()
    measure_found("forms", texts, options.rounds, report, show=options.show)
    look_alikes = [text for _ in range(options.rounds) for text in harmless(chance)]
    report.figure("Look-alikes altered in 1,000", altered_in_1000(look_alikes, show=options.show))
    if options.data:
        measure_real_text(options.data, report, show=options.show)
    measure_growth(report)
    return report.exit_status


if __name__ == "__main__":
    sys.exit(main())
