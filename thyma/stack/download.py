"""Installs conda-forge's packages into a folder: `python -m thyma.stack.download PREFIX`.

Progress goes to stderr and the cause of a failure to stdout. `--pins` renews the pinned list.
"""

import asyncio
import os
import shutil
import sys
import threading
from pathlib import Path

import rattler
from rattler.install import InstallerReporter
from rattler.networking import Client
from rattler.networking.middleware import RetryMiddleware
from rattler.package import BuildString

from thyma.shared.home import cache_dir
from thyma.stack import logs, programs

CHANNEL = "conda-forge"
TIMEOUT_SECONDS = 900


class _Progress(InstallerReporter):
    def __init__(self, total: int) -> None:
        self._total = total
        self._done = 0
        self._lock = threading.Lock()

    def on_populate_cache_complete(self, cache_entry: int) -> None:
        with self._lock:
            self._done += 1
            if (self._total - self._done) % 4 == 0:
                logs.report(f"  {self._done} of {self._total} packages")


def _pinned_record(line: str) -> rattler.RepoDataRecord:
    path, sha256 = line.split()
    subdir, file_name = path.split("/")
    name, version, build = file_name.removesuffix(".conda").rsplit("-", 2)
    package = rattler.PackageRecord(
        name, version, BuildString(build), 0, subdir, sha256=bytes.fromhex(sha256)
    )
    channel = rattler.Channel(CHANNEL).base_url
    return rattler.RepoDataRecord(package, file_name, f"{channel.rstrip('/')}/{path}", channel)


async def _solve() -> list[rattler.RepoDataRecord]:
    return await rattler.solve(
        [CHANNEL],
        programs.SPECS,
        gateway=rattler.Gateway(cache_dir=cache_dir() / "repodata"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )


async def _install(prefix: Path) -> None:
    if programs.is_pinned():
        records = [_pinned_record(line) for line in programs.PINS.read_text().splitlines()]
    else:
        records = await _solve()
    shutil.rmtree(prefix, ignore_errors=True)  # Left by an interrupted run.
    await rattler.install(
        records,
        target_prefix=prefix,
        cache_dir=cache_dir() / "packages",
        client=Client([RetryMiddleware(2)], timeout=TIMEOUT_SECONDS),
        reporter=_Progress(len(records)),  # type: ignore[abstract]  # The rest do nothing.
    )


async def _renew_pins() -> None:
    records = await _solve()
    lines = [f"{r.subdir}/{r.file_name} {(r.sha256 or b'').hex()}\n" for r in records]
    programs.PINS.write_text("".join(sorted(lines)))


def main() -> None:
    status = 0
    try:
        asyncio.run(_renew_pins() if sys.argv[1] == "--pins" else _install(Path(sys.argv[1])))
    except Exception as error:  # rattler's exceptions share no base class.
        what, *causes = " ".join(str(error).split()).split(" Caused by: ")
        print(": ".join([what, *causes[-1:]]), flush=True)
        status = 1
    # rattler's threads may still call the reporter, which crashes an interpreter that is closing.
    os._exit(status)


if __name__ == "__main__":
    main()
