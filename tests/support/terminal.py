import os
import pty
import subprocess
from contextlib import suppress

from tests.support.clients import THYMA


def on_a_terminal(cli, *words, typed="", **environment):
    """Run a command as a person would, and return all that the screen showed."""
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    env = cli.environment | environment
    with subprocess.Popen([THYMA, *words], cwd=cli.folder, env=env, **streams):
        os.close(theirs)
        os.write(ours, typed.encode())
        shown = b""
        with suppress(OSError):  # How Linux reports that the other end has closed.
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    return shown.decode()
