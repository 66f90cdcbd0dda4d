"""Virtual environments into which tests install Thyma as users do."""

import subprocess
import sys
import sysconfig
import venv

from tests import ROOT

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]


def build_wheel(source, folder):
    subprocess.run([*PIP, "wheel", "--no-deps", "--wheel-dir", folder, source], check=True)
    (wheel,) = folder.glob("*.whl")
    return wheel


def source_of(commit, folder):
    folder.mkdir()
    tree = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True, check=True)
    subprocess.run(["tar", "-x", "-C", folder], input=tree.stdout, check=True)
    return folder


class Environment:
    """It borrows the tests' own dependencies, which take minutes to install, but not Thyma."""

    def __init__(self, path):
        venv.create(path, symlinks=True)
        self.bin = path / "bin"
        (self.packages,) = path.glob("lib/*/site-packages")
        # Named to sort last. Python does not read the .pth files of the folder that it adds.
        (self.packages / "~borrowed.pth").write_text(sysconfig.get_path("purelib"))

    def install(self, *arguments):
        command = [*PIP, "--python", self.bin / "python", "install", "--no-compile", *arguments]
        subprocess.run(command, check=True)

    def install_thyma(self, *what):
        # Forced, since a commit may have the version number of the release before it.
        self.install("--no-deps", "--force-reinstall", *what)

    def python(self, code):
        command = [self.bin / "python", "-I", "-c", code]
        return subprocess.check_output(command, text=True).strip()
