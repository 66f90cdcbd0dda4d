"""The command that says what a memory was worth."""

import click

from thyma.cli.base import command, emit, project_option, server
from thyma.cli.describe import undo_hint, warn_of_secrets
from thyma.cli.options import user_id_option
from thyma.shared.text.feedback import Verdict


@project_option
@command
@click.argument("memory_id", metavar="ID")
@click.argument("verdict", type=click.Choice([each.value for each in Verdict]))
@click.option("--task", default="", help="What you were doing. The team can read it.")
@user_id_option("The end user whose memory it is.")
def feedback(memory_id: str, verdict: str, task: str, user_id: str | None) -> None:
    """Say that a memory helped, was irrelevant, or is wrong.

    \b
    helped      With a task, adds that task as a cue.
    irrelevant  With a task, stops it being served for tasks like that one.
    wrong       Marks it as disputed in briefings, and sends it to Review.

    \b
    Examples:
      thyma feedback ID helped --task "retry the failed invoices"
      thyma feedback ID wrong
    """
    api = server()
    body = {"verdict": verdict, "task": task, "user_id": user_id}
    reply = api.post(api.project_path("memories", memory_id, "feedback"), body)
    warn_of_secrets(reply)
    emit(reply, "\n".join([reply["message"], *undo_hint(reply)]))
