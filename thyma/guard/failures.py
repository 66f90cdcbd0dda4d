"""Deciding whether a failure is worth remembering, what failed, and which output tells why."""

import re
from collections.abc import Sequence

from thyma.guard.steps import Step, joined
from thyma.text.display import printable, shorten
from thyma.text.personal_data import mask_personal_data
from thyma.text.redaction import redact

OUTPUT_LENGTH = 600
_MOST_LINES = 5
_HEAD, _TAIL = 16_000, 48_000
# Ctrl-C, a closed pipe, a polite kill.
_INTERRUPTED = (130, 141, 143, -2, -13, -15)

# For these, status 1 is an answer.
_ANSWERS = re.compile(
    r"(?:[ezf]?grep|rg|ag|ack|diff|cmp|test|\[|which|type|hash|pgrep|pkill|pidof|lsof|command -v|"
    r"git (?:grep|diff|check-ignore|merge-base|config|show-ref)|jq -e|nc -z|"
    r"\S+ (?:outdated|audit)|systemctl is-\w+)(?: |$)"
)
# These report findings in the code, which the agent is there to fix.
_CHECKS = re.compile(
    r"(?:py\.?test|unittest|tox|nox|jest|vitest|mocha|ava|rspec|phpunit|pest|ctest|bats|cypress|"
    r"mypy|pyright|tsc|eslint|flake8|pylint|rubocop|shellcheck|golangci-lint|stylelint|pre-commit|"
    r"(?:ruff|biome) (?:check|lint)|\S+ (?:.* )?--check|node --test|cargo (?:nextest|clippy|"
    r"check)|go vet|"
    r"(?:npm|pnpm|yarn|bun|deno|make|just|task|cargo|go|mvnw?|gradlew?|dotnet|mix|swift|rake|rails|"
    r"manage\.py|artisan|bazel|playwright|flutter|dart|sbt|zig|composer|turbo|nx|hatch)"
    r"(?: (?!(?:i|install|add|remove|get|new) )\S+){0,3}? (?:t|(?:[\w:]*:)?(?:tests?|lint|"
    r"check|typecheck|verify|spec)(?:[:_-]\S+)?))(?: |$)"
)
_NEVER_STARTED = re.compile(
    r"(?im)missing script|no rule to make target|: command not found|unrecognized arguments|"
    r"^\S+: No module named|unknown (?:option|command)|no such (?:sub)?command"
)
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
    # What is left of a key whose first line was cut off.
    r"|^(?-i:(?=.*[A-Z])[A-Za-z0-9+/=]{60,})$"
)
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]{0,2000}(?:\x07|\x1b\\))")


def telling_part(output: str) -> str:
    """The few lines that say what went wrong. Secrets go before anything is cut mid-line."""
    if len(output) > _HEAD + _TAIL:
        head, tail = output[:_HEAD], output[-_TAIL:]
        # A secret that the cut has halved would no longer be recognised.
        tail = tail.partition("\n")[2] if "\n" in tail.rstrip() else " ".join(tail.split()[3:])
        output = f"{' '.join(head.split(' ')[:-1]) if ' ' in head else ''}\n{tail}"
    clean = redact(_ESCAPES.sub("", output).replace("\0", "")).text
    lines = [line for each in clean.splitlines() if not _NOISE.search(line := each.strip())]
    lines = list(dict.fromkeys(lines))
    if len(lines) > _MOST_LINES:
        errors = [line for line in lines if _ERROR.search(line[:1000])]
        # The first error is usually the cause, and the last ones sum up.
        lines = errors[:2] + errors[2:][-(_MOST_LINES - 2) :] or lines[-_MOST_LINES:]
    width = max(200, OUTPUT_LENGTH // max(1, len(lines)))
    return printable("\n".join(shorten(line[:2000], width) for line in lines))[:OUTPUT_LENGTH]


def error_line(output: str) -> str:
    """The one line of the telling part that may leave the machine, masked. It may be empty."""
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


def is_check(words: Sequence[str]) -> bool:
    return bool(_CHECKS.match(_command_line(words)))


def failed_step(steps: Sequence[Step], exit_code: int, output: str) -> Step | None:
    """What to blame, or None if the failure is an expected one. `output` is the telling part."""
    if exit_code in _INTERRUPTED:
        return None
    suspects = [step for step in steps if not step.is_masked] or list(steps)
    named = _named_in(output, suspects)
    expected = [step for step in suspects if _is_expected(step, exit_code, output)]
    if named:
        return None if named in expected else named
    return None if expected or not suspects[0].words else joined(suspects)


def lacks_program(words: Sequence[str], exit_code: int, output: str) -> bool:
    """In the words of bash, dash and zsh."""
    name = re.escape(words[0])
    missing = rf"(?m)(?:^|: ){name}: (?:command )?not found|command not found: {name}$"
    return exit_code == 127 and bool(re.search(missing, output))


def _named_in(output: str, suspects: Sequence[Step]) -> Step | None:
    """The one step whose own words the output repeats most."""
    said = set(re.findall(r"[\w./@-]*\w", output))
    said |= {word.rpartition("/")[2] for word in said}
    scores = []
    for step in suspects[:20]:
        others = {word for other in suspects[:20] if other is not step for word in other.words}
        scores.append(len(({*step.words} - others) & said))
    best = max(scores)
    return suspects[scores.index(best)] if best and scores.count(best) == 1 else None


def _command_line(words: Sequence[str]) -> str:
    return re.sub(r"^\S*/", "", " ".join(words))


def _is_expected(step: Step, exit_code: int, output: str) -> bool:
    line = _command_line(step.words)
    if line.startswith("thyma ") or re.search("nothing (?:added )?to commit", output):
        return True
    if _ANSWERS.match(line):
        return exit_code in (1, 123)
    return bool(_CHECKS.match(line)) and 0 < exit_code < 124 and not _NEVER_STARTED.search(output)
