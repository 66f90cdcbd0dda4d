"""Small JSON files of this machine's state. Each can be made again, so a damaged one is empty."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from thyma.shared.home import write_private

FORMAT_VERSION = 1


def key_of(*parts: object) -> str:
    """A file name that stands for any text, a secret included."""
    joined = "\0".join(map(str, parts)).encode(errors="surrogatepass")
    return hashlib.sha256(joined).hexdigest()[:24]


def read_record(path: Path) -> dict[str, Any]:
    try:
        record = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    is_ours = isinstance(record, dict) and record.pop("version", None) == FORMAT_VERSION
    return record if is_ours else {}


def write_record(path: Path, values: Mapping[str, Any]) -> None:
    write_private(path, json.dumps({"version": FORMAT_VERSION, **values}) + "\n")


def stamp_of(path: Path) -> tuple[int, ...]:
    """Differs whenever the file does."""
    try:
        found = path.stat()
    except OSError:
        return ()
    return found.st_ino, found.st_mtime_ns, found.st_size
