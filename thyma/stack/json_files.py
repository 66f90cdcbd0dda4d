"""The stack's small JSON files."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from thyma.shared.errors import ThymaError
from thyma.shared.home import write_private


def read(path: Path) -> dict[str, Any] | None:
    try:
        content = json.loads(path.read_bytes())
    except FileNotFoundError:
        return None
    except ValueError as error:
        raise damaged(path, str(error)) from None
    if not isinstance(content, dict):
        raise damaged(path, "it must hold a JSON object")
    return content


def write(path: Path, content: Mapping[str, Any]) -> None:
    write_private(path, json.dumps(content, indent=2) + "\n")


def damaged(path: Path, cause: str) -> ThymaError:
    return ThymaError(f"Cannot read {path}: {cause}. Correct or remove it.", code="file_damaged")
