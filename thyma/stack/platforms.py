"""Where every dependency has a wheel. `make` runs this file first, so it must suit any Python 3."""

import platform
import sys
import sysconfig
from typing import NamedTuple

OLDEST_PYTHON, NEWEST_PYTHON = (3, 11), (3, 14)
OLDEST_GLIBC = (2, 28)
OLDEST_MACOS = (13,)
# onnxruntime dropped Intel Macs and macOS 13 before it took up Python 3.14.
NEWEST_PYTHON_ON_OLDER_MACS = (3, 13)


class Platform(NamedTuple):
    system: str
    machine: str
    # Of macOS, or of glibc on Linux. Empty for another C library.
    release: "tuple[int, ...]"
    python: "tuple[int, ...]"
    is_standard_python: bool = True


def current() -> Platform:
    if platform.system() == "Darwin":
        # From the kernel's release, since some builds of Python are told "10.16" for any macOS.
        release: tuple[int, ...] = (int(platform.release().partition(".")[0]) - 9,)
    else:
        library, version = platform.libc_ver()
        release = tuple(map(int, version.split(".")[:2])) if library == "glibc" else ()
    is_standard = sys.implementation.name == "cpython" and not sysconfig.get_config_var(
        "Py_GIL_DISABLED"
    )
    return Platform(
        platform.system(), platform.machine(), release, sys.version_info[:2], is_standard
    )


def problem(here: Platform) -> "str | None":
    """One line that says why Thyma cannot be installed here, and what to do."""
    is_mac = here.system == "Darwin"
    if (
        here.system not in ("Linux", "Darwin")
        or here.machine not in ("x86_64", "aarch64", "arm64")
        or here.release < (OLDEST_MACOS if is_mac else OLDEST_GLIBC)
    ):
        return (
            f"Thyma needs macOS {_dotted(OLDEST_MACOS)} or newer, or Linux with glibc "
            f"{_dotted(OLDEST_GLIBC)} or newer, on x86-64 or 64-bit ARM. "
            "Here, run it in a container or in WSL."
        )
    is_older_mac = is_mac and (here.machine == "x86_64" or here.release == OLDEST_MACOS)
    newest = NEWEST_PYTHON_ON_OLDER_MACS if is_older_mac else NEWEST_PYTHON
    if OLDEST_PYTHON <= here.python <= newest and here.is_standard_python:
        return None
    found = _dotted(here.python) if here.is_standard_python else "PyPy or a free-threaded build"
    return (
        f"Thyma needs Python {_dotted(OLDEST_PYTHON)} to {_dotted(newest)} on this machine, "
        f"not {found}. Name one: make PYTHON=python{_dotted(newest)} run"
    )


def _dotted(version: "tuple[int, ...]") -> str:
    return ".".join(map(str, version))


if __name__ == "__main__":
    sys.exit(problem(current()))
