"""Pending changes to configuration files, all computed before any is written."""

import difflib
import hashlib
import json
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any

from thyma.files.textfile import TextFile, decode, replace_file
from thyma.hosts.base import dig
from thyma.hosts.settings import ConfigListItem, ConfigValue, ManagedFile, Setting
from thyma.install import jsonc, toml
from thyma.install.jsonc import Keys
from thyma.shared.errors import ThymaError
from thyma.shared.text.redaction import redact

_MAX_BYTES = 64 * 1024 * 1024
_COMMENTS = {".md": "<!-- {} -->", ".js": "// {}", ".rules": "# {}", ".toml": "# {}"}
_FOOTER = re.compile(r"^.*Written by `thyma install`.*\(([0-9a-f]{8})\).*\n?\Z", re.MULTILINE)


class InvalidConfig(ThymaError):
    code = "invalid_config"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]


def _with_footer(own: ManagedFile) -> str:
    note = f"Written by `thyma install`, which leaves it alone once edited ({_digest(own.text)})."
    return f"{own.text}{_COMMENTS[own.file.suffix].format(note)}\n"


def _is_unedited(text: str) -> bool:
    text = text.replace("\r\n", "\n")
    footer = _FOOTER.search(text)
    return footer is not None and footer[1] == _digest(text[: footer.start()])


@lru_cache(maxsize=1)
def _parsed(format: ModuleType, text: str) -> Any:
    """Cached: each setting reads the file several times, and ~/.claude.json grows to megabytes."""
    return format.parse(text)


@dataclass
class FileDraft:
    path: Path
    old: TextFile | None
    # None if the file is absent or is to be deleted.
    text: str | None

    @property
    def is_changed(self) -> bool:
        return self.text != (self.old.text if self.old else None)

    @property
    def data(self) -> dict[str, Any]:
        try:
            found = _parsed(self._format, self.text or "")
        except (ValueError, RecursionError) as error:
            raise ThymaError(
                f"Cannot parse {self.path}: {error}. Nothing was changed. Fix it first.",
                code="invalid_config",
            ) from None
        if not isinstance(found, dict):
            raise InvalidConfig(f"{self.path} must hold a JSON object. Nothing was changed.")
        return found

    @property
    def _format(self) -> ModuleType:
        return toml if self.path.suffix == ".toml" else jsonc

    def has(self, setting: Setting) -> bool:
        if isinstance(setting, ManagedFile):
            return self.text is not None
        if isinstance(setting, ConfigValue):
            return dig(self.data, *setting.keys) is not None
        return self._keys_of(setting) is not None

    def is_ours(self, setting: Setting) -> bool:
        """Whether the setting is unchanged since Thyma, in any version, wrote it."""
        if isinstance(setting, ManagedFile):
            return _is_unedited(self.text or "")
        if isinstance(setting, ConfigListItem):
            return self.has(setting)
        found = dig(self.data, *setting.keys)
        if isinstance(found, dict) and isinstance(setting.value, dict):
            return all(found.get(name) == value for name, value in setting.value.items())
        return bool(found == setting.value)

    def _keys_of(self, item: ConfigListItem) -> Keys | None:
        items = dig(self.data, *item.keys)
        for index, found in enumerate(items if isinstance(items, list) else []):
            if found == item.value:
                return (*item.keys, index)
            if item.mark and item.mark in json.dumps(found):
                # Somebody may have added handlers of their own to our group.
                group = dig(found, "hooks")
                if isinstance(group, list) and len(group) > 1:
                    ours = next(n for n, each in enumerate(group) if item.mark in json.dumps(each))
                    return (*item.keys, index, "hooks", ours)
                return (*item.keys, index)
        return None

    def add(self, setting: Setting) -> None:
        """Add a setting unless it exists. An older Thyma's unedited file or hook is updated."""
        if isinstance(setting, ManagedFile):
            is_current = (self.text or "").replace("\r\n", "\n") == _with_footer(setting)
            if not is_current and (self.text is None or self.is_ours(setting)):
                self.text = _with_footer(setting)
            return
        if isinstance(setting, ConfigListItem) and setting.upgrade and self.text:
            earlier, current = map(json.dumps, setting.upgrade)
            self.text = self.text.replace(earlier, current)
        if self.has(setting):
            return
        keys: list[str | None] = list(setting.keys)
        if isinstance(setting, ConfigListItem):
            keys.append(None)  # Stands for the end of the list.
        container: Any = self.data
        depth = 0
        while depth < len(keys) - 1 and keys[depth] in container:
            container = container[keys[depth]]
            depth += 1
            if not isinstance(container, list if keys[depth] is None else dict):
                kind = "a list" if keys[depth] is None else "an object"
                where = ".".join(setting.keys[:depth])
                raise InvalidConfig(
                    f"In {self.path}, `{where}` must be {kind} for Thyma to add to it."
                )
        value = setting.value
        for key in reversed(keys[depth + 1 :]):
            value = [value] if key is None else {key: value}
        self.text = self._format.add(self.text or "", setting.keys[:depth], keys[depth], value)

    def remove(self, setting: Setting, *, keeping: set[Keys]) -> None:
        """Remove a setting, and any containers that it leaves empty, except those in `keeping`."""
        if isinstance(setting, ManagedFile):
            self.text = None
            return
        keys = self._keys_of(setting) if isinstance(setting, ConfigListItem) else setting.keys
        while keys:
            self.text = self._format.remove(self.text, keys)
            keys = keys[:-1]
            # In TOML, a table that held only our setting is already gone.
            while keys and dig(self.data, *keys) is None:
                keys = keys[:-1]
            if keys in keeping or dig(self.data, *keys):
                return
        if (self.text or "").strip() in ("", "{}"):
            self.text = None

    def diff(self, name: str) -> str:
        """Redacted, since the lines around a change may hold somebody's key."""
        before, after = (self.old.text if self.old else "", self.text or "")
        names = (name if self.old else "/dev/null", "/dev/null" if self.text is None else name)
        lines = difflib.unified_diff(before.splitlines(), after.splitlines(), *names, lineterm="")
        return redact("\n".join(lines)).text

    def write(self) -> None:
        if self.text is None:
            self.path.unlink()
        elif self.old:
            replace_file(self.old, self.old.with_text(self.text))
        else:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.write_text(self.text, encoding="utf-8")


class Draft:
    def __init__(self, root: Path | None) -> None:
        self._root = root and root.resolve()
        self._files: dict[Path, FileDraft] = {}

    def file(self, path: Path) -> FileDraft:
        real = path.resolve()
        if self._root and not real.is_relative_to(self._root):
            # A symlink in a cloned repository must not get the user's other files rewritten.
            raise ThymaError(
                f"{path} is a link that leads out of the repository, to {real}. "
                "Nothing was changed. Remove the link, or use --user.",
                code="invalid_config",
            )
        if real not in self._files:
            old = _read(real)
            self._files[real] = FileDraft(real, old, old.text if old else None)
        return self._files[real]

    @property
    def changes(self) -> list[FileDraft]:
        return [file for file in self._files.values() if file.is_changed]


def _read(path: Path) -> TextFile | None:
    if blocker := next((each for each in path.parents if each.is_file()), None):
        raise ThymaError(
            f"{blocker} is a file, where a folder is needed. Nothing was changed. Move it away.",
            code="invalid_config",
        )
    with suppress(FileNotFoundError):
        if path.stat().st_size > _MAX_BYTES or not path.is_file():
            raise ThymaError(f"{path} is not a file of settings.", code="invalid_config")
        return decode(path, path.read_bytes())
    return None
