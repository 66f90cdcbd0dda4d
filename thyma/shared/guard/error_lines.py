"""Finding the error in a failed command's output."""

import re

from thyma.shared.text.display import printable, shorten
from thyma.shared.text.personal_data import mask_personal_data
from thyma.shared.text.redaction import redact

OUTPUT_LENGTH = 600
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
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]{0,2000}(?:\x07|\x1b\\))")


def error_excerpt(output: str) -> str:
    """The few lines that say what went wrong. Secrets are redacted before any line is cut."""
    if len(output) > _HEAD + _TAIL:
        head, tail = output[:_HEAD], output[-_TAIL:]
        # A secret that the cut has halved would no longer be recognised.
        tail = tail.partition("\n")[2] if "\n" in tail.rstrip() else " ".join(tail.split()[3:])
        output = f"{' '.join(head.split(' ')[:-1]) if ' ' in head else ''}\n{tail}"
    clean = redact(_ESCAPES.sub("", output).replace("\0", "")).text
    lines = [line for each in clean.splitlines() if not _NOISE.search(line := each.strip())]
    lines = list(dict.fromkeys(lines))
    if len(lines) > _MAX_LINES:
        errors = [line for line in lines if _ERROR.search(line[:1000])]
        # The first error is usually the cause, and the last ones sum up.
        lines = errors[:2] + errors[2:][-(_MAX_LINES - 2) :] or lines[-_MAX_LINES:]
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
