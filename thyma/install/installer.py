"""Planning and applying the changes that install or uninstall Thyma in a coding tool."""

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from thyma.client.records import read_record, short_digest, write_record
from thyma.files.textfile import require_writable
from thyma.hosts import HOSTS
from thyma.hosts.base import Host, dig
from thyma.hosts.settings import Component, ConfigListItem, ConfigValue, ManagedFile, Scope, Setting
from thyma.install.draft import Draft, FileDraft, InvalidConfig
from thyma.install.jsonc import Keys
from thyma.shared.errors import ThymaError
from thyma.shared.home import home_dir

SKILLS = Path(__file__).parents[1] / "skills"


def hosts_on_this_machine(scope: Scope) -> list[Host]:
    path = scope.environment.get("PATH", "")

    def is_here(host: Host) -> bool:
        if any(shutil.which(program, path=path) for program in host.programs):
            return True
        folder = host.user_folder(scope)
        # Antigravity keeps its own folders inside Gemini's.
        return (folder / "settings.json" if host.name == "gemini" else folder).exists()

    return [host for host in HOSTS.values() if is_here(host)]


def settings_of(host: Host, scope: Scope) -> Iterator[Setting]:
    for skill in sorted(SKILLS.glob("*/**/*.md")):
        file = host.skills_folder(scope) / skill.relative_to(SKILLS)
        yield ManagedFile(Component.SKILLS, file, skill.read_text(encoding="utf-8"))
    yield from host.settings(scope)


def skill_or_file(path: str) -> str:
    """The folder of the skill that the path is in, or else the path. It keeps lists short."""
    folders = (f"/{skill.name}/" for skill in SKILLS.iterdir())
    folder = next((each for each in folders if f"skills{each}" in path), None)
    return path.rpartition(folder)[0] + folder if folder else path


def advice_if_hooks_are_off(host: Host, scope: Scope) -> str | None:
    """Advice if the tool's settings disable hooks. Repository settings override the user's."""
    for each in (scope, Scope(None, scope.environment)):
        for switch in host.disabling_settings(each):
            with suppress(ThymaError, OSError):
                found = dig(Draft(None).file(switch.file).data, *switch.keys)
                if found is switch.value:
                    return f"Take `{'.'.join(switch.keys)}` out of {switch.file}, or no hook runs."
                if found is not None:
                    return None
    return None


class PreexistingConfig:
    """Settings and empty folders that predate the install, which uninstalling must leave."""

    def __init__(self, scope: Scope) -> None:
        self._path = home_dir() / "tools" / "installs" / f"{short_digest(scope.root)}.json"
        self._found = set(read_record(self._path).get("found", []))

    def record(self, file: FileDraft, setting: Setting) -> None:
        for folder in file.path.parents:
            if folder.is_dir() and not any(folder.iterdir()):
                self._found.add(str(folder))
        if isinstance(setting, ManagedFile) or file.old is None:
            return
        original = FileDraft(file.path, file.old, file.old.text)
        is_shared = setting.part is Component.MCP or (
            isinstance(setting, ConfigListItem) and setting.mark
        )
        if original.has(setting) and not is_shared:
            self._found.add(self._name(file, setting.keys, setting.value))
        data = original.data
        for depth in range(len(setting.keys) + 1):
            if dig(data, *setting.keys[:depth]) in ({}, []):
                self._found.add(self._name(file, setting.keys[:depth]))

    def had(self, file: FileDraft, setting: ConfigValue | ConfigListItem) -> bool:
        return self._name(file, setting.keys, setting.value) in self._found

    def had_folder(self, folder: Path) -> bool:
        return str(folder) in self._found

    def empty_containers(self, file: FileDraft, setting: ConfigValue | ConfigListItem) -> set[Keys]:
        prefixes: list[Keys] = [setting.keys[:depth] for depth in range(len(setting.keys) + 1)]
        return {keys for keys in prefixes if self._name(file, keys) in self._found}

    def _name(self, file: FileDraft, *what: object) -> str:
        return short_digest(file.path, json.dumps(what))

    def save(self, *, is_needed: bool) -> None:
        if is_needed and self._found:
            write_record(self._path, {"found": sorted(self._found)})
        else:
            self._path.unlink(missing_ok=True)


class InstallPlan:
    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.draft = Draft(scope.root)
        self.notes: list[str] = []
        self._preexisting = PreexistingConfig(scope)

    def install(self, host: Host, *, allow: bool) -> None:
        is_new = not host.is_installed(self.scope)
        # Someone who had the outdated allow rules gets the current ones in their place.
        allow = (not is_new and self._remove_outdated(host)) or allow
        for setting in settings_of(host, self.scope):
            if setting.part is Component.ALLOW and not allow and not self._exists(setting):
                continue
            file = self.draft.file(setting.file)
            if is_new:
                self._preexisting.record(file, setting)
            if setting.part is Component.ALLOW and not allow:
                continue
            is_required = isinstance(setting, ConfigValue) and setting.is_required
            if file.has(setting) and not file.is_ours(setting) and not is_required:
                self._note(f"Kept your own version of Thyma's {setting.part} in {setting.file}.")
            try:
                file.add(setting)
            except InvalidConfig as error:
                if setting.part is not Component.ALLOW:
                    raise
                self._note(f"No allow rules were added. {error.message}")

    def _remove_outdated(self, host: Host) -> bool:
        """Returns whether anything was removed."""
        removed = False
        for setting in host.outdated_settings(self.scope):
            file = self.draft.file(setting.file)
            if file.has(setting) and not host.needs_outdated_settings(file.data):
                self._remove(file, setting)
                removed = removed or not file.has(setting)
        return removed

    def _exists(self, setting: Setting) -> bool:
        return setting.file.exists() and not isinstance(setting, ManagedFile)

    def uninstall(self, hosts: Sequence[Host]) -> None:
        staying = [h for h in HOSTS.values() if h not in hosts and h.is_installed(self.scope)]
        needed = {_location(each) for host in staying for each in settings_of(host, self.scope)}
        settings = [each for host in hosts for each in settings_of(host, self.scope)]
        # In reverse, so that each removal undoes one addition. Required settings go last.
        settings.reverse()
        settings += (each for host in hosts for each in host.outdated_settings(self.scope))
        for setting in sorted(settings, key=_is_required):
            if setting.file.exists() and _location(setting) not in needed:
                self._remove(self.draft.file(setting.file), setting)

    def _remove(self, file: FileDraft, setting: Setting) -> None:
        if not file.has(setting):
            return
        if isinstance(setting, ManagedFile):
            keeping: set[Keys] = set()
        elif self._preexisting.had(file, setting):
            return
        else:
            keeping = self._preexisting.empty_containers(file, setting)
        if isinstance(setting, ConfigValue) and setting.is_required:
            others = dig(file.data, *setting.keys[:-1]).keys() - {setting.keys[-1]}
            if others or not file.is_ours(setting):
                return
        if file.is_ours(setting):
            file.remove(setting, keeping=keeping)
        else:
            self._note(f"Left your own version of Thyma's {setting.part} in {setting.file}.")

    def _note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def apply(self) -> None:
        for file in self.draft.changes:
            if file.old:
                require_writable(file.path)
        for file in self.draft.changes:
            file.write()
            if file.text is None:
                self._remove_empty_folders(file.path)
        self._preexisting.save(
            is_needed=any(host.is_installed(self.scope) for host in HOSTS.values())
        )

    def _remove_empty_folders(self, removed: Path) -> None:
        top = (self.scope.root or Path.home()).resolve()
        with suppress(OSError):
            for folder in removed.parents:
                if folder == top or self._preexisting.had_folder(folder):
                    break
                folder.rmdir()


def _location(setting: Setting) -> object:
    """Identifies a setting across tools, which share a skills folder and some MCP files."""
    return setting.file.resolve(), None if isinstance(setting, ManagedFile) else setting.keys


def _is_required(setting: Setting) -> bool:
    return isinstance(setting, ConfigValue) and setting.is_required
