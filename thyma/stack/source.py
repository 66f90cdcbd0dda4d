"""A digest of Thyma's own code, which shows a change that kept the version number."""

import hashlib
from pathlib import Path

_ROOT = Path(__file__).resolve().parents[2]
_PACKAGES = ("thyma", "thyma_web")
# A wheel has these inside thyma_web, and a folder of the same name beside it is someone else's.
_IN_A_CHECKOUT = ("agents", "inbox", "memories", "projects", "templates")
_SUFFIXES = {".py", ".html", ".js", ".css", ".toml"}


def source_digest() -> str:
    folders = _PACKAGES + (_IN_A_CHECKOUT if (_ROOT / "manage.py").exists() else ())
    digest = hashlib.sha256()
    for path in sorted(each for name in folders for each in (_ROOT / name).rglob("*")):
        if path.suffix in _SUFFIXES and path.is_file():
            digest.update(path.read_bytes())
    return digest.hexdigest()
