"""On each platform that `make run` accepts, every pin has a wheel, so nothing is compiled."""

import os
import subprocess
import sys
import tomllib
from itertools import product

import pytest
from packaging.specifiers import SpecifierSet

from tests import ROOT
from thyma.stack.platforms import (
    NEWEST_PYTHON,
    OLDEST_GLIBC,
    OLDEST_PYTHON,
    Platform,
    current,
    problem,
)

SYSTEMS = [
    ("Linux", "x86_64", OLDEST_GLIBC),
    ("Linux", "aarch64", OLDEST_GLIBC),
    ("Darwin", "x86_64", (13,)),
    ("Darwin", "arm64", (13,)),
    ("Darwin", "arm64", (14,)),
]
PYTHONS = [(3, minor) for minor in range(10, NEWEST_PYTHON[1] + 2)]
CANDIDATES = [Platform(*system, python) for system, python in product(SYSTEMS, PYTHONS)]
ACCEPTED = [each for each in CANDIDATES if not problem(each)]
TOO_NEW = [each for each in CANDIDATES if problem(each) and each.python > OLDEST_PYTHON]


def resolve(where):
    """Resolve the pins from wheels alone. pip would evaluate their markers for this machine."""
    machine = where.machine.replace("arm64", "aarch64")
    is_mac = where.system == "Darwin"
    system = "apple-darwin" if is_mac else "manylinux_{}_{}".format(*where.release)
    command = [
        *(sys.executable, "-m", "uv", "pip", "compile", "pyproject.toml", "--only-binary=:all:"),
        *("--constraint=constraints.txt", "--no-header", "--no-annotate", "--no-python-downloads"),
        f"--python-platform={machine}-{system}",
        "--python-version={}.{}".format(*where.python),
    ]
    release = {"MACOSX_DEPLOYMENT_TARGET": f"{where.release[0]}.0"} if is_mac else {}
    return subprocess.run(
        command, cwd=ROOT, env=os.environ | release, capture_output=True, text=True, check=False
    )


def name_of(where):
    return "{}-{}-{}-py{}.{}".format(where.system, where.machine, where.release[-1], *where.python)


@pytest.mark.parametrize("where", ACCEPTED, ids=name_of)
def test_every_dependency_is_pinned_and_has_a_wheel(where):
    resolved = resolve(where)
    assert resolved.returncode == 0, resolved.stderr
    assert set(resolved.stdout.split()) <= set((ROOT / "constraints.txt").read_text().split())


@pytest.mark.parametrize("where", TOO_NEW, ids=name_of)
def test_a_python_that_is_refused_as_too_new_does_lack_a_wheel(where):
    resolved = resolve(where)
    assert "No solution found" in resolved.stderr
    assert "wheel" in resolved.stderr


def test_pip_accepts_the_same_pythons():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    allowed = SpecifierSet(project["requires-python"])
    assert {each.python for each in ACCEPTED} == {
        python for python in PYTHONS if "{}.{}".format(*python) in allowed
    }
    assert {each[:3] for each in ACCEPTED} == set(SYSTEMS)
    assert problem(current()) is None


@pytest.mark.parametrize(
    ("where", "told"),
    [
        (Platform("Linux", "x86_64", (2, 39), (3, 15)), "3.11 to 3.14 on this machine, not 3.15"),
        (Platform("Linux", "x86_64", (2, 39), (3, 14), False), "free-threaded"),
        (Platform("Darwin", "x86_64", (15,), (3, 14)), "make PYTHON=python3.13 run"),
        (Platform("Darwin", "arm64", (13,), (3, 14)), "make PYTHON=python3.13 run"),
        (Platform("Darwin", "arm64", (15,), (3, 9)), "make PYTHON=python3.14 run"),
        (Platform("Darwin", "arm64", (12,), (3, 12)), "macOS 13"),
        (Platform("Linux", "x86_64", (2, 26), (3, 12)), "glibc 2.28"),
        (Platform("Linux", "x86_64", (), (3, 12)), "glibc 2.28"),
        (Platform("Linux", "armv7l", (2, 36), (3, 12)), "64-bit ARM"),
        (Platform("Windows", "AMD64", (), (3, 12)), "WSL"),
    ],
)
def test_any_other_platform_is_told_what_to_do(where, told):
    assert told in problem(where)
