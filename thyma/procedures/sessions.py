"""Turning what a coding tool's session has run into steps."""

from thyma.client.connection import Target
from thyma.client.tool_session import enclosing_session
from thyma.guard.failures.history import History
from thyma.guard.failures.similarity import does_something
from thyma.shared.errors import ThymaError
from thyma.shared.procedures import Step


def steps_of_session(target: Target) -> list[Step]:
    """Its successful commands, without those that only look, and without immediate repeats."""
    session = enclosing_session(target)
    history = (
        History.of(target.worktree, session.key) if session else History.latest(target.worktree)
    )
    steps: list[Step] = []
    for ran in history.read() if history else []:
        step = Step(ran.command, ran.folder)
        if ran.command and steps[-1:] != [step] and does_something(ran.command):
            steps.append(step)
    if not steps:
        raise ThymaError(
            "No session in this worktree has run a command worth recording. Hooks note them, "
            "once `thyma install` has connected the tool. Or give the steps with --step.",
            code="no_commands",
        )
    return steps
