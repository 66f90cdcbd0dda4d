"""Drives the real `thyma` executable in a throwaway home."""

import json
import os
import subprocess
from contextlib import suppress
from unittest import mock

import psutil

from tests.support.clients import THYMA, clean_environment, wait_for
from thyma.stack import overview


class Home:
    def __init__(self, path, *, cwd=None, **environment):
        self.path = path
        self.cwd = cwd
        # A command that starts `thyma` in a namespace, or under limits.
        self.launcher = []
        self.executable = THYMA
        self.environment = clean_environment(THYMA_HOME=str(path), **environment)

    def spawn(self, *arguments, **environment):
        return subprocess.Popen(
            [*self.launcher, self.executable, *arguments],
            env=self.environment | environment,
            cwd=self.cwd,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run(self, *arguments, expect=0, **environment):
        return finished(self.spawn(*arguments, **environment), expect=expect)

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def settings(self):
        return json.loads((self.path / "server.json").read_text())

    def pids(self):
        """What `thyma status` would list, without starting a process at every poll."""
        with mock.patch.dict(os.environ, THYMA_HOME=str(self.path)):
            report = overview.describe()
        return {entry["name"]: entry["pid"] for entry in report["processes"] if entry["running"]}

    def all_processes(self):
        supervisor = psutil.Process(self.pids()["supervisor"])
        return [supervisor, *supervisor.children(recursive=True)]


def finished(process, *, expect=0):
    stdout, stderr = process.communicate(timeout=300)
    assert "Traceback" not in stderr
    assert expect is None or process.returncode == expect, stdout + stderr
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def wait_until_gone(processes):
    wait_for(lambda: not any(is_alive(process) for process in processes))
