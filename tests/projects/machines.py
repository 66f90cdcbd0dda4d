"""A second machine, with a home of its own, that waits to be paired."""

import re
import subprocess
from contextlib import contextmanager

from tests.support.clients import THYMA


@contextmanager
def waiting_to_pair(machine, url, *options):
    """Yields the code that `thyma pair` shows, and a function that waits for its end."""
    command = [THYMA, "pair", url, *options]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=machine.folder, env=machine.environment, **pipes) as process:

        def finish():
            process.wait(60)
            return process.returncode, process.stdout.read() + process.stderr.read()

        try:
            yield re.fullmatch(r"Your code is (\S+)\n", process.stderr.readline())[1], finish
        finally:
            process.kill()
