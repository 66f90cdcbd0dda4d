"""Deciding whether a failure is worth remembering, and which step of the command failed."""

import re
from collections.abc import Sequence

from thyma.guard.failures.steps import Step, joined

# SIGINT, SIGPIPE and SIGTERM.
INTERRUPTED = (130, 141, 143, -2, -13, -15)

# For these, exit code 1 is a result and not an error.
_EXIT_1_IS_A_RESULT = re.compile(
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


def is_check(words: Sequence[str]) -> bool:
    return bool(_CHECKS.match(_command_line(words)))


def failed_step(steps: Sequence[Step], exit_code: int, output: str) -> Step | None:
    """The step that failed, or None if the failure is expected. `output` is the error excerpt."""
    if exit_code in INTERRUPTED:
        return None
    suspects = [step for step in steps if not step.is_masked] or list(steps)
    named = _named_in(output, suspects)
    expected = [step for step in suspects if _is_expected(step, exit_code, output)]
    if named:
        return None if named in expected else named
    return None if expected or not suspects[0].words else joined(suspects)


def lacks_program(words: Sequence[str], exit_code: int, output: str) -> bool:
    """Whether the output is bash's, dash's or zsh's message that the program was not found."""
    name = re.escape(words[0])
    missing = rf"(?m)(?:^|: ){name}: (?:command )?not found|command not found: {name}$"
    return exit_code == 127 and bool(re.search(missing, output))


def _named_in(output: str, suspects: Sequence[Step]) -> Step | None:
    """The step whose distinctive words appear most in the output, or None if there is a tie."""
    output_words = set(re.findall(r"[\w./@-]*\w", output))
    output_words |= {word.rpartition("/")[2] for word in output_words}
    scores = []
    for step in suspects[:20]:
        others = {word for other in suspects[:20] if other is not step for word in other.words}
        scores.append(len(({*step.words} - others) & output_words))
    best = max(scores)
    return suspects[scores.index(best)] if best and scores.count(best) == 1 else None


def _command_line(words: Sequence[str]) -> str:
    return re.sub(r"^\S*/", "", " ".join(words))


def _is_expected(step: Step, exit_code: int, output: str) -> bool:
    line = _command_line(step.words)
    if line.startswith("thyma ") or re.search("nothing (?:added )?to commit", output):
        return True
    if _EXIT_1_IS_A_RESULT.match(line):
        return exit_code in (1, 123)
    return bool(_CHECKS.match(line)) and 0 < exit_code < 124 and not _NEVER_STARTED.search(output)
