"""Building `thyma-hook`, the small program that relays a hook's payload to the daemon.

Python cannot start in 5 ms, so the relay is the first of C, Perl and Python that works here.
"""

import errno
import os
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from thyma import __version__
from thyma.client.records import read_record, short_digest, write_record
from thyma.daemon import control, wire
from thyma.hosts.settings import HOOK_PROGRAM, bin_folder

_SOURCES = Path(__file__).parent
PING = ("ping", "ping")
_SECONDS = {
    "payload": wire.PAYLOAD_SECONDS,
    "alive": wire.ALIVE_SECONDS,
    "hook": wire.HOOK_SECONDS,
    "guard": wire.GUARD_SECONDS,
}


def relay_file() -> Path:
    return bin_folder() / HOOK_PROGRAM


def _record_file() -> Path:
    return bin_folder() / "relay.json"


def _build_digest() -> str:
    sources = (path.read_text() for path in sorted(_SOURCES.glob("relay.*")))
    return short_digest(__version__, sys.executable, wire.daemon_folder(), _SECONDS, *sources)


def installed_kind() -> str | None:
    """None if there is no relay, or it was built for another installation."""
    record = read_record(_record_file())
    return (
        record["kind"]
        if record.get("recipe") == _build_digest() and relay_file().exists()
        else None
    )


def _octal(value: str | bytes) -> str:
    """A string literal that means the same in C and in Perl, whatever the path holds."""
    return '"' + "".join(f"\\{byte:03o}" for byte in os.fsencode(value)) + '"'


def _succeeds(*command: str) -> bool:
    try:
        result = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, timeout=60)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return result.returncode == 0


def _build_c(output: Path) -> bool:
    # Without the developer tools, macOS's `cc` opens a window that offers to install them.
    if sys.platform == "darwin" and not _succeeds("xcode-select", "-p"):
        return False
    defined = {
        "FOLDER": _octal(wire.daemon_folder()),
        "PYTHON": _octal(sys.executable),
        **{f"{name.upper()}_MS": int(seconds * 1000) for name, seconds in _SECONDS.items()},
    }
    flags = [f"-D{name}={value}" for name, value in defined.items()]
    command = ("cc", "-O1", "-s", *flags, str(_SOURCES / "relay.c"), "-o", str(output))
    return _succeeds(*command, "-static") or _succeeds(*command)


def _build_perl(output: Path) -> bool:
    # Prefer the system's Perl: a version manager's may be a slow shim.
    if not (perl := shutil.which("perl", path=os.defpath) or shutil.which("perl")):
        return False
    family = int(socket.AF_UNIX)
    name = wire.SOCKET_NAME.encode() + b"\0"
    is_linux = sys.platform == "linux"
    head = family.to_bytes(2, sys.byteorder) if is_linux else bytes([len(name) + 2, family])
    constants = {
        "folder": _octal(wire.daemon_folder()),
        "python": _octal(sys.executable),
        "address": _octal(head + name),
        **{f"{name}_seconds": seconds for name, seconds in _SECONDS.items()},
        "af_unix": family,
        "sock_stream": int(socket.SOCK_STREAM),
        "sol_socket": socket.SOL_SOCKET,
        "so_sndtimeo": socket.SO_SNDTIMEO,
        "eagain": errno.EAGAIN,
    }
    lines = [f"#!{perl}", *(f"${name} = {value};" for name, value in constants.items())]
    return _write_program(output, "\n".join([*lines, (_SOURCES / "relay.pl").read_text()]))


def _build_python(output: Path) -> bool:
    return _write_program(output, _script("thyma.hooks.entry"))


def _script(module: str) -> str:
    return f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -P -m {module} "$@"\n'


def _write_program(path: Path, text: str) -> bool:
    path.write_bytes(os.fsencode(text))
    path.chmod(0o700)
    return True


BUILDERS: dict[str, Callable[[Path], bool]] = {
    "C": _build_c,
    "Perl": _build_perl,
    "Python": _build_python,
}


def answers_ping(relay: Path) -> bool:
    try:
        result = subprocess.run([relay, *PING], input=b"{}", capture_output=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return result.stdout == b'{"pong": true}\n'


def install_relay(kinds: tuple[str, ...] = tuple(BUILDERS)) -> str | None:
    """Build and try each kind, fastest first, and keep the first that works."""
    if (kind := installed_kind()) in kinds and answers_ping(relay_file()):
        return kind
    # A daemon from another installation would keep answering with that installation's code.
    if (running := control.status()) and running["installation"] != wire.installation():
        control.stop()
    bin_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    _write_program(bin_folder() / "thyma", _script("thyma"))
    control.ensure_running()
    return _build(kinds)


def rebuild_if_outdated() -> None:
    """Rebuild the relay after an upgrade, so that `thyma install` need not be run again."""
    launcher = bin_folder() / "thyma"
    with suppress(OSError):
        is_ours = launcher.read_bytes() == os.fsencode(_script("thyma"))
        if is_ours and relay_file().exists() and installed_kind() is None:
            _build(tuple(BUILDERS))


def _build(kinds: tuple[str, ...]) -> str | None:
    with tempfile.TemporaryDirectory(dir=bin_folder()) as scratch:
        for kind in kinds:
            built = Path(scratch, kind)
            if BUILDERS[kind](built) and answers_ping(built):
                built.replace(relay_file())
                write_record(_record_file(), {"kind": kind, "recipe": _build_digest()})
                return kind
    return None
