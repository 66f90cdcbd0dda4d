"""Small JSON files of local state. All can be rebuilt, so a damaged one reads as empty."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from thyma.shared.home import write_private

FORMAT_VERSION = 1


def short_digest(*parts: object) -> str:
    """A short digest of the parts, safe as a file name even if a part is a secret."""
    joined = "\0".join(map(str, parts)).encode(errors="surrogatepass")
    return hashlib.sha256(joined).hexdigest()[:24]


def read_record(path: Path) -> dict[str, Any]:
    try:
        record = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    is_valid = isinstance(record, dict) and record.pop("version", None) == FORMAT_VERSION
    return record if is_valid else {}


def write_record(path: Path, values: Mapping[str, Any]) -> None:
    write_private(path, json.dumps({"version": FORMAT_VERSION, **values}) + "\n")


def stamp_of(path: Path) -> tuple[int, ...]:
    """A value that changes whenever the file does. Empty if the file is missing."""
    try:
        stat = path.stat()
    except OSError:
        return ()
    return stat.st_ino, stat.st_mtime_ns, stat.st_size
