"""On each platform that `make run` accepts, every pin has a wheel, so nothing is compiled."""

import subprocess
import sys
import tomllib
from itertools import product
from urllib.parse import unquote

import pytest
from packaging import tags
from packaging.markers import Marker
from packaging.specifiers import SpecifierSet
from packaging.utils import parse_wheel_filename

from tests import ROOT
from thyma.stack.platforms import NEWEST_PYTHON, OLDEST_GLIBC, Platform, current, problem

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


@pytest.fixture(scope="module")
def packages():
    """Every platform's dependencies, with their markers and wheels. pip resolves for only one."""
    command = [
        *(sys.executable, "-m", "uv", "pip", "compile", "pyproject.toml", "--universal"),
        *("--constraint=constraints.txt", "--python-version=3.11", "--format=pylock.toml"),
    ]
    return tomllib.loads(subprocess.check_output(command, cwd=ROOT, text=True))["packages"]


def needed_on(where, packages):
    environment = {
        "sys_platform": where.system.lower(),
        "platform_system": where.system,
        "platform_machine": where.machine,
        "python_version": "{}.{}".format(*where.python),
        "python_full_version": "{}.{}.0".format(*where.python),
    }
    return [p for p in packages if "marker" not in p or Marker(p["marker"]).evaluate(environment)]


def without_a_wheel(where, packages):
    if where.system == "Darwin":
        platforms = list(tags.mac_platforms((*where.release, 0), where.machine))
    else:
        releases = ["2014", *(f"_2_{minor}" for minor in range(5, where.release[1] + 1))]
        platforms = [f"manylinux{release}_{where.machine}" for release in releases]
    usable = {
        *tags.cpython_tags(where.python, ["cp{}{}".format(*where.python)], platforms),
        *tags.compatible_tags(where.python, platforms=platforms),
    }

    def fits(wheel):
        name = wheel.get("name") or unquote(wheel["url"].rpartition("/")[2])
        return usable & parse_wheel_filename(name)[3]

    return [
        p["name"] for p in needed_on(where, packages) if not any(map(fits, p.get("wheels", [])))
    ]


@pytest.mark.parametrize("where", ACCEPTED, ids=lambda where: "-".join(map(str, where)))
def test_every_dependency_is_pinned_and_has_a_wheel(where, packages):
    needed = {"{name}=={version}".format(**package) for package in needed_on(where, packages)}
    assert needed - set((ROOT / "constraints.txt").read_text().split()) == set()
    assert without_a_wheel(where, packages) == []


def test_the_refused_pythons_do_lack_a_wheel(packages):
    for where in set(CANDIDATES) - set(ACCEPTED):
        assert without_a_wheel(where, packages), where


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
