"""Finding the error in a failed command's output."""

import re
from collections.abc import Iterator

from thyma.shared.text.display import printable, shorten
from thyma.shared.text.personal_data import mask_personal_data
from thyma.shared.text.redaction import redact

OUTPUT_LENGTH = 600
MAX_TELLING_LINES = 12
LINE_LENGTH = 300
_MAX_LINES = 5
_HEAD, _TAIL = 16_000, 48_000

_ERROR = re.compile(
    r"(?i)error|fatal|fail|exception|panic|denied|refused|not found|no such|cannot|can't|could not|"
    r"unable|invalid|missing|unknown|timed? ?out|ERR!|\bE:|unrecognized|not permitted|killed|"
    r"\*\*\*|conflict|reject|abort|expired|already|required|unexpected|unsupported|usage:|"
    r"(?:does|is|did)(?: not|n't)"
)
_EXCEPTION = re.compile(r"^[\w.]*(?:Error|Exception)\b[^:]{0,40}: ")
_ERROR_MESSAGE = re.compile(
    r"(?i)^(?:\S+ ){0,3}?\[?(?:error|fatal|panic|ERR!|E:)(?:[:\[\] ]|$)(?!\d+$)|: not found$|"
    r"command not found"
)
# With no number, name or separator, it is a message and not a row of data.
_PLAIN_MESSAGE = re.compile(r"\S?[a-z ]+(?:[A-Z]{2,}[a-z ]*)*[.!]?")
_LOCAL_CAUSE = re.compile(
    # A program or library that is not installed.
    r"(?i)command not found|: not found$|is not (?:installed|recognized as)|not found in \W?PATH|"
    r"^make(?:\[\d+\])?: \S+: No such file|No module named|shared (?:object|librar)|"
    r"(?:locate|find) an? \w+ runtime|"
    # A service that is not running, or a port that is taken.
    r"(?:connect to|is) the \w+ daemon|daemon (?:is )?not running|is the server running|\.sock\b|"
    r"connection refused|ECONNREFUSED|EADDRINUSE|(?:address|port\b.{0,12}) (?:is )?already "
    r"(?:in use|allocated)|"
    # This machine's disk, network and logins.
    r"no space left|ENOSPC|could not resolve host|network is unreachable|not logged in|"
    r"permission denied \(publickey"
)
_PATH_OUTSIDE_PROJECT = re.compile(
    r"(?<![\w./:-])(?:~|/(?:home|Users|root|tmp|var|run|opt|usr|etc|mnt|private|Volumes))/"
)
_NOISE = re.compile(
    r"(?i)^(?:at |File \"|Traceback|[\W_]*$)|complete log of this run|^(?:npm )?warn|^npm "
    r"(?:ERR!|error)$"
    # The remains of a private key whose first line was cut off.
    r"|^(?-i:(?=.*[A-Z])[A-Za-z0-9+/=]{60,})$"
)
_SURE_ERROR = re.compile(
    # An exception, a compiler's or a tool's error, and a failed test as each runner marks it.
    r"\w(?:Error|Exception)\b(?: \[\w+\])?(?::|$)|^(?:\w+\.)+[A-Z][a-z]\w+(?:: |$)|"
    r"(?i:(?:^|[\s\[:])(?:error|fatal|panic)(?: \w*\d+)?[:\[\]]|^(?:npm )?error |ERR!)|"
    r"panicked at|"
    r"^E  |^(?:--- )?(?:FAIL|FAILED|ERROR)\b|\bFAILED\b|^_{3,} \S+ _{3,}$|"
    r"^(?:not ok|[●✕✖✗\u00d7]) "
)
_PASSED = re.compile(
    r"\b(?:PASS|PASSED|SKIPPED|XFAIL)\b|^(?:ok|[✓✔√]) |\.\.\. ok$|(?i:\bwarning\b)"
)
_POSITION = re.compile(r'\s*File ".*", line \d|\S+:\d+: in \S+$')
_CARET = re.compile(r"(?:E |\s)*[~^]+\s*")
_CODE = re.compile(
    # Numbered or marked as a listing's line, part of a diff, or shaped like a statement.
    r"^\s*>? *\d* *[|│]|^>  |^[+-](?![+-])|^E +(?:assert |[+?-] )|"
    r"^\s+(?:(?:raise|throw|return|assert|def|class|if|elif|for|while|with|except|import|from|const|"
    r"let|var|await|async|yield|self)\b|[#@'\"]|//|[\w.\[\]]+(?:\(| [-+|]?= ))"
)
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]{0,2000}(?:\x07|\x1b\\))")


def _clean_lines(output: str) -> list[str]:
    """The lines at both ends of the output. Secrets are redacted before any line is cut."""
    if len(output) > _HEAD + _TAIL:
        head, tail = output[:_HEAD], output[-_TAIL:]
        # A secret that the cut has halved would no longer be recognised.
        tail = tail.partition("\n")[2] if "\n" in tail.rstrip() else " ".join(tail.split()[3:])
        output = f"{' '.join(head.split(' ')[:-1]) if ' ' in head else ''}\n{tail}"
    return redact(_ESCAPES.sub("", output).replace("\0", "")).text.splitlines()


def telling_lines(output: str, *, has_failed: bool = True) -> list[str]:
    """The error messages and the names of failed tests, masked. Quoted source code is left out.

    Unless the command is known to have failed, a line must say in so many words that it is one.
    """
    stripped = dict.fromkeys(_without_source_code([each[:2000] for each in _clean_lines(output)]))
    lines = [line for line in stripped if not _NOISE.search(line)]
    found = _first_and_last([line for line in lines if _SURE_ERROR.search(line)], MAX_TELLING_LINES)
    if has_failed:
        others = [line for line in lines if line not in found and not _PASSED.search(line)]
        likely = [line for line in others if _ERROR.search(line)]
        # A program that fails in its own words does so at the end.
        likely += [line for line in others[-2:] if not found and line not in likely]
        found += likely[::-1][: MAX_TELLING_LINES - len(found)]
    return [shorten(printable(mask_personal_data(line)), LINE_LENGTH) for line in found]


def _without_source_code(lines: list[str]) -> Iterator[str]:
    """Each line is stripped. Tracebacks and compilers put code under a position or over a caret."""
    for before, line, after in zip(["", *lines], lines, [*lines[1:], ""], strict=False):
        is_quoted = _POSITION.match(before) and line[:1].isspace()
        if not (is_quoted or _CARET.fullmatch(after) or _CODE.search(line)):
            yield line.strip()


def _first_and_last(lines: list[str], count: int) -> list[str]:
    """The first errors are usually the cause, and the last ones sum up."""
    first = count // 2
    return lines[:first] + lines[first:][first - count :]


def error_excerpt(output: str) -> str:
    """The few lines that say what went wrong."""
    lines = [line for each in _clean_lines(output) if not _NOISE.search(line := each.strip())]
    lines = list(dict.fromkeys(lines))
    if len(lines) > _MAX_LINES:
        errors = [line for line in lines if _ERROR.search(line[:1000])]
        lines = _first_and_last(errors, _MAX_LINES) or lines[-_MAX_LINES:]
    width = max(200, OUTPUT_LENGTH // max(1, len(lines)))
    return printable("\n".join(shorten(line[:2000], width) for line in lines))[:OUTPUT_LENGTH]


def error_line(output: str) -> str:
    """The one line of an excerpt that may leave the machine, masked. It may be empty."""
    lines = output.splitlines() or [""]
    for pattern in (_LOCAL_CAUSE, _EXCEPTION, _ERROR_MESSAGE, _ERROR):
        if errors := [line for line in lines if pattern.search(line)]:
            # A traceback ends with its error. Elsewhere the first one is the cause, unless it is
            # only a code.
            ordered = reversed(errors) if pattern is _EXCEPTION else errors
            return mask_personal_data(max(ordered, key=lambda line: min(len(line), 30)))
    return lines[-1] if _PLAIN_MESSAGE.fullmatch(lines[-1]) else ""


def is_local(exit_code: int, line: str) -> bool:
    """Whether the error is about this machine, and so says nothing about a teammate's."""
    return exit_code == 127 or bool(_LOCAL_CAUSE.search(line) or _PATH_OUTSIDE_PROJECT.search(line))
