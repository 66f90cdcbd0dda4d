"""Running a real client as a person does, on a terminal."""

import os
import pty
import re
import select
import signal
import subprocess
import termios
import time
from contextlib import contextmanager

PATIENCE_SECONDS = 240


@contextmanager
def screen_showing(client, command, text):
    """Waits until the client has drawn the text, then yields a function that types."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (50, 160))
    process = subprocess.Popen(
        command,
        cwd=client.folder,
        env=client.machine.environment | client.variables | {"TERM": "xterm"},
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
        start_new_session=True,
    )
    drawn = bytearray()

    def screen():
        """Without blanks, which clients draw by moving the cursor."""
        if select.select([ours], [], [], 1)[0]:
            drawn.extend(os.read(ours, 1 << 16))
        return re.sub(r"\x1b\[[0-9;?>]*[a-zA-Z]|\s", "", drawn.decode(errors="replace"))

    def press(keys):
        os.write(ours, keys.encode())
        screen()

    try:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while text.replace(" ", "") not in (shown := screen()):
            assert time.monotonic() < deadline, shown[-1500:]
        yield press
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        os.close(ours)
        os.close(theirs)
