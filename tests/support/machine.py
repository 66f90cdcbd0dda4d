"""A developer's machine: a throwaway home, a repository, and hooks fired as a tool fires them."""

import json
import os
import subprocess
import sys
import uuid
from pathlib import Path

from tests.support.clients import Cli
from thyma.client.project_file import write_project_file
from thyma.hosts.settings import hook_command

_EVENTS = {
    "session-start": "SessionStart",
    "prompt": "UserPromptSubmit",
    "before-command": "PreToolUse",
    "at-file": "PreToolUse",
    "after-tool": "PostToolUse",
    "delegate": "PreToolUse",
    "subagent-start": "SubagentStart",
    "compact": "PreCompact",
    "stop": "Stop",
}


class Machine(Cli):
    """Nothing of the real environment reaches it, so it cannot touch the developer's own tools."""

    def __init__(self, folder, home=None, **environment):
        super().__init__(folder)
        self.user_home = folder / "person"
        self.user_home.mkdir(exist_ok=True)
        self.home = home or self.home
        self.environment = {
            "HOME": str(self.user_home),
            "PATH": f"{Path(sys.executable).parent}:{os.defpath}",
            "THYMA_HOME": str(self.home),
            **environment,
        }
        self.session = str(uuid.uuid4())
        (self.folder / ".git").mkdir(exist_ok=True)

    def join(self, team):
        write_project_file(self.folder, team.project.public_id, team.url)
        return self

    def run_hook(self, host, moment, payload, **environment):
        """The output of the very command that `thyma install` writes."""
        done = subprocess.run(
            ["/bin/sh", "-c", hook_command(host, moment)],
            input=payload if isinstance(payload, bytes) else json.dumps(payload).encode(),
            capture_output=True,
            cwd=self.folder,
            env=self.environment | environment,
            timeout=30,
        )
        assert (done.returncode, done.stderr) == (0, b"")
        return json.loads(done.stdout) if done.stdout else {}

    def payload(self, moment, *, command=None, wrote=None, **fields):
        """In Claude Code's shape, which Codex and Muse share."""
        if command:
            fields = {"tool_name": "Bash", "tool_input": {"command": command}} | fields
        if wrote:
            fields |= {"tool_name": "Write", "tool_input": {"file_path": str(wrote)}}
        return {
            "session_id": self.session,
            "cwd": str(self.folder),
            "hook_event_name": _EVENTS[moment],
            "tool_use_id": str(uuid.uuid4()),
        } | fields

    def fire(self, host, moment, **fields):
        return self.run_hook(host, moment, self.payload(moment, **fields))

    def told(self, moment, **fields):
        """What Claude Code would add to the model's context."""
        output = self.fire("claude-code", moment, **fields)
        return output["hookSpecificOutput"]["additionalContext"] if output else ""

    def daemon_pid(self):
        return int((self.home / "daemon" / "lock").read_text())

    def files_containing(self, text):
        found = []
        # Unlike rglob, os.walk survives the daemon's deleting a folder.
        paths = (Path(folder, name) for folder, _, names in os.walk(self.home) for name in names)
        for path in paths:
            try:
                found += [path] if path.is_file() and text.encode() in path.read_bytes() else []
            except FileNotFoundError:  # The daemon has just replaced it.
                continue
        return found
