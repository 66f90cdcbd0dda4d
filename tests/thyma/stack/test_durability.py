"""What macOS needs. Elsewhere its system call is stood in for."""

import errno
import fcntl
import os

from thyma.shared.home import write_private


def test_a_full_sync_is_used_where_the_system_has_one(tmp_path, monkeypatch):
    calls = []

    def unsupported(descriptor, command):
        raise OSError(errno.ENOTSUP, "Not supported")

    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda descriptor, command: calls.append(command))
    monkeypatch.setattr(os, "fsync", lambda descriptor: calls.append("fsync"))
    write_private(tmp_path / "file", "text")
    monkeypatch.setattr(fcntl, "fcntl", unsupported)
    write_private(tmp_path / "file", "text")
    assert calls == [51, "fsync"]
