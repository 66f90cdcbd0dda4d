"""The tool-independent form of a hook's input (`Event`) and output (`Answer`)."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum

# The prefix of every `hand_over` text, because some tools send it back through the prompt hook.
BEFORE_YOU_STOP = "Before you stop,"
# Claude Code passes a subagent's report through that hook too.
_NOT_FROM_USER = (BEFORE_YOU_STOP, "<task-notification>")


class Moment(StrEnum):
    """The second word of an installed hook's command, so these values never change."""

    SESSION_START = "session-start"
    PROMPT = "prompt"
    # Before each request to the model, in a tool that has no prompt event.
    TURN = "turn"
    BEFORE_COMMAND = "before-command"
    # When a tool reads or edits a file: before it does, if the model is then shown hook output.
    AT_FILE = "at-file"
    # Before a write to a file, in a tool whose `AT_FILE` comes only afterwards.
    BEFORE_EDIT = "before-edit"
    # After a shell command, or a write to a file.
    AFTER_TOOL = "after-tool"
    # The agent is about to give a task, the event's prompt, to a subagent.
    DELEGATE = "delegate"
    SUBAGENT_START = "subagent-start"
    SUBAGENT_STOP = "subagent-stop"
    COMPACT = "compact"
    STOP = "stop"


@dataclass(frozen=True, kw_only=True)
class Event:
    moment: Moment
    session: str
    folder: str
    # The session's further workspaces.
    other_folders: tuple[str, ...] = ()
    # The tool's own name for the event, which some want repeated in the answer.
    name: str = ""
    # Whether the model's context was, or is about to be, compacted or cleared.
    loses_context: bool = False
    # Whether the event belongs to an agent that another agent started and briefed.
    is_subagent: bool = False
    # If this is set, `session` is its parent's.
    subagent_id: str = ""
    transcript: str = ""
    # At a stop: whether the user or an error ended the turn.
    was_interrupted: bool = False
    prompt: str = ""
    # The name of the function that the model called, such as "Read".
    tool: str = ""
    command: str = ""
    # Where the command runs, if the model has named a folder. It may be relative to `folder`.
    command_folder: str = ""
    # False if the shell keeps its folder between commands, and the tool does not report it.
    is_folder_certain: bool = True
    # Whether the tool would put `Answer.ask` to a person. Finding out may read a file.
    can_ask: Callable[[], bool] = field(default=lambda: False, compare=False)
    # None if the tool does not report the outcome. A failure without a code is 1.
    exit_code: int | None = None
    output: str = ""
    # The files that a tool other than the shell reads or edits, and those that it has written.
    files: tuple[str, ...] = ()
    written: tuple[str, ...] = ()

    @property
    def is_from_user(self) -> bool:
        """Whether the prompt may be a person's own words."""
        return not (self.is_subagent or self.prompt.lstrip().startswith(_NOT_FROM_USER))


@dataclass(frozen=True, kw_only=True)
class Answer:
    # Text for the model: memories, reminders, warnings.
    context: str = ""
    # Why the command must not run.
    deny: str = ""
    # Why the user must approve it first.
    ask: str = ""
    # Why the agent must not stop yet.
    hand_over: str = ""
    # Text for the user, in tools that can show it.
    user_message: str = ""
