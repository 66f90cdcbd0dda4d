"""Mangles sound input for one parser: `python -m tests.faults.parsers NAME [ROUNDS [SEED]]`.

Each input gets a little CPU time, and the process a little memory, so a hang is a finding too.
"""

import io
import json
import random
import re
import resource
import signal
import sys
import traceback
from contextlib import suppress

from benchmarks.asks import DATA, labelled
from benchmarks.guard import is_denied
from inbox.intent_parser import parse_intent
from tests.thyma.files.support import lines_limit, tidy
from tests.thyma.files.test_properties import MOVABLE, PROTECTED
from tests.thyma.guard.test_destructive import DENIED
from tests.thyma.shared.transfer.test_reading import SAMPLES
from thyma.guard.corrections.prompts import parse_corrections
from thyma.hosts import HOSTS
from thyma.hosts.events import Answer
from thyma.shared.guard.error_lines import error_line
from thyma.shared.text.limits import KIB, MESSAGE_BYTES
from thyma.shared.text.redaction import redact
from thyma.shared.transfer.reading import FileReader
from thyma.shared.transfer.records import BadFile, Remark

CPU_SECONDS = 3
MEMORY_BYTES = 1024 * KIB * KIB
PIECES = [
    *"'\"`$(){}[]<>|&;:,.\\/\n\r\t #=*-_!?@~0é字\0\x1b\xa0\u2028\u202e\ufeff\U0001f534İß²",
    *("\n\n", "\r\n", "---\n", "```", "<!--", "-->", "$(", "<<E\n", "\n- ", "\n  ", "> ", " → "),
    *("null", "true", "[]", "{}", "-1", "1e999", "NaN", "9" * 30, "\\ud800", "\\u0000"),
    *("0001-01-01T00:00:00+23:00", "9999-12-31", "thyma-mem-23456789ab"),
]
VALUES = [None, True, -1, 0, 2**63, 1.5, "", " ", "é" * 300, [], [None], {}, {"a": []}, *PIECES]


def mangled(text, others, chance):
    for _ in range(chance.randint(1, 5)):
        start = chance.randint(0, len(text))
        end = start + chance.choice([0, 0, 1, 3, 12])
        other = chance.choice(others)
        piece = chance.choice([*chance.choices(PIECES, k=3), "", other[chance.randint(0, 20) :]])
        text = text[:start] + piece + text[end:]
    return text


def pumped(text, size, chance):
    """With a short stretch repeated until it is large, which is what makes a pattern backtrack."""
    start = chance.randrange(len(text) + 1)
    stretch = text[start : start + chance.choice([1, 1, 2, 4, 12])] or " "
    return text[:start] + stretch * (size // len(stretch)) + text[start:]


def with_one_value_wrong(value, chance):
    if not (isinstance(value, dict | list) and value) or chance.random() < 0.1:
        return chance.choice(VALUES)
    copy = value.copy()
    key = chance.choice(list(copy) if isinstance(copy, dict) else range(len(copy)))
    copy[key] = with_one_value_wrong(copy[key], chance)
    return copy


def memory_file(text):
    assert tidy(text, lines_limit(10)).untidied() == text


def shell(text):
    assert is_denied(text) in (True, False)


def prompt(text):
    assert all(each.wrong or each.right for each in parse_corrections(text))
    assert redact(text).text or not text
    assert "\n" not in error_line(text)


def hook_payload(text):
    try:
        payload = json.loads(text)
    except (ValueError, RecursionError):
        return
    for installed in HOSTS.values() if isinstance(payload, dict) else ():
        host = HOSTS[installed.real_sender(payload, {})]
        for hook in host.hooks:
            event = host.parse(hook.moment, payload)
            texts = (event.session, event.folder, event.prompt, event.command, event.output)
            assert all(isinstance(each, str) for each in (*texts, *event.written))
            json.dumps(host.render(event, Answer(context="a", deny="b", hand_over="c")))


def imported_file(text):
    last = len(re.findall("[\r\n]", text)) + 1
    for name in ("file", "file.csv"):
        with suppress(BadFile):
            for item in FileReader(io.BytesIO(text.encode()), name).items():
                assert isinstance(item, Remark) or 1 <= item.line <= last


def ask(text):
    found = parse_intent(text, addressee="lead")
    assert found is None or found.intent


PAYLOADS = [
    {"session_id": "s", "cwd": "/a", "tool_name": "Bash", "tool_input": {"command": "make"}}
    | {"tool_response": {"stdout": "x", "exit_code": 2}, "error": "Exit code 2\nNo rule"},
    {"sessionId": "s", "toolName": "bash", "toolArgs": '{"command": "make", "path": "a.md"}'}
    | {"toolResult": {"textResultForLlm": "x\n<exited with exit code 2>"}},
    {"session_id": "s", "tool_name": "apply_patch", "prompt": '"use bun"', "source": "compact"}
    | {"tool_input": {"command": "*** Begin Patch\n*** Update File: a.md\n"}},
    {"session_id": "s", "tool_name": "run_shell_command", "tool_input": {"command": "make"}}
    | {"tool_response": {"llmContent": "Output: x\nExit Code: 2\nProcess Group PGID: 1"}},
    {"input": {"sessionID": "s", "tool": "bash", "args": {"command": "make"}}}
    | {"output": {"output": "x", "metadata": {"exit": 2}, "parts": [{"text": "a"}]}},
    {"conversation_id": "s", "workspace_roots": ["/a"], "tool_output": '{"exitCode": 2}'}
    | {"toolCall": {"name": "run_command", "args": {"CommandLine": "make"}}},
]
PROMPTS = [
    "Good. From now on use bun instead of npm, and never run `make db-reset`.",
    "We're on uv, not pip. Always use pnpm; don't use yarn, use bun!",
    "error: password=hunter2 at https://ann:secret@a.test/?token=abc\nAuthorization: Bearer x",
]
# What to call, sound input for it, and the size to which that is pumped.
TARGETS = {
    "memory-files": (memory_file, [*MOVABLE, *PROTECTED, "\n\n".join(MOVABLE)], 32 * KIB),
    "shell": (shell, DENIED.strip().split("\n"), 64 * KIB),
    "prompts": (prompt, PROMPTS, 64 * KIB),
    "hook-payloads": (hook_payload, list(map(json.dumps, PAYLOADS)), 64 * KIB),
    "imports": (imported_file, list(SAMPLES.values()), 64 * KIB),
    "asks": (ask, [text for text, _ in labelled(DATA / "tuning.txt")], MESSAGE_BYTES),
}


def _out_of_time(*_):
    raise KeyboardInterrupt(f"over {CPU_SECONDS} s of CPU")  # No parser catches this one.


def main(name, rounds=600, seed=1):
    check, samples, size = TARGETS[name]
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    signal.signal(signal.SIGPROF, _out_of_time)
    chance, findings = random.Random(int(seed)), {}
    for number in range(int(rounds)):
        text = chance.choice(samples)
        if name == "hook-payloads" and number % 3:
            text = json.dumps(with_one_value_wrong(json.loads(text), chance))
        else:
            text = mangled(text, samples, chance)
        if number % 40 == 0:
            text = pumped(text, size, chance)
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
        try:
            check(text)
        except (Exception, KeyboardInterrupt) as error:
            signal.setitimer(signal.ITIMER_PROF, 0)
            frames = traceback.extract_tb(error.__traceback__)
            place = [each for each in frames if each.name != "_out_of_time"][-1]
            shown = re.sub(r"(?s)(.{1,12}?)\1{20,}+", r"«\1»", text)[:600]
            findings.setdefault(place[:2], f"{place[0]}:{place[1]} {error!r}\n  {shown!r}")
    signal.setitimer(signal.ITIMER_PROF, 0)
    sys.exit("\n".join(findings.values()) or 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
