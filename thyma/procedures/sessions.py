"""Recording a procedure from the commands that a coding tool's session ran."""

from thyma.client.connection import Target
from thyma.client.tool_session import enclosing_session
from thyma.guard.failures.history import History
from thyma.guard.failures.similarity import has_side_effects
from thyma.shared.errors import ThymaError
from thyma.shared.procedures import Step


def steps_of_session(target: Target) -> list[Step]:
    """The session's successful commands, without read-only ones or immediate repeats."""
    session = enclosing_session(target)
    history = (
        History.of(target.worktree, session.key) if session else History.latest(target.worktree)
    )
    steps: list[Step] = []
    for entry in history.read() if history else []:
        step = Step(entry.command, entry.folder)
        if entry.command and steps[-1:] != [step] and has_side_effects(entry.command):
            steps.append(step)
    if not steps:
        raise ThymaError(
            "No session in this worktree has run a command worth recording. Hooks record commands "
            "once `thyma install` has connected the tool. Or give the steps with --step.",
            code="no_commands",
        )
    return steps
