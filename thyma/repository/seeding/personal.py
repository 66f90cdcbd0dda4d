"""Reading a person's own instruction files, which `thyma seed --personal` stores for them alone."""

import os
from pathlib import Path

from thyma.repository.git import git
from thyma.repository.seeding.entries import Reading, storable
from thyma.repository.seeding.instruction_files import (
    OWN_FILES,
    personal_name,
    scope_of,
    user_files,
)
from thyma.repository.seeding.splitting import front_matter_of
from thyma.shared.json_type import Json
from thyma.shared.text.scopes import only_in


def read_personal_files(root: Path, project_id: str, machine: str) -> tuple[Reading, Json]:
    """With the request. What a file in the repository says is served in this project only."""
    everywhere = user_files(os.environ)
    rules = everywhere["claude-code"].with_name("rules")
    local = [root / name for name in OWN_FILES if not git(root, "ls-files", "--", name)]
    reading = Reading()
    for path in (*everywhere.values(), *sorted(rules.glob("**/*.md")), *local):
        name = personal_name(path)
        if path.exists() and (document := reading.document(name, path)):
            scope = scope_of("", front_matter_of(document))
            reading.add_instructions(name, document, storable(scope))
    entries = [entry.as_json() for entry in reading.entries]
    for entry in entries:
        if entry["files"][0] in map(personal_name, local):
            title = f"{entry['title'][:250]} (in {root.name[:40]})"
            entry |= {"title": title, "tags": only_in(project_id)}
    return reading, {
        "personal": True,
        # Each machine has its own files, so a run on one removes nothing that another seeded.
        "repository": {"name": f"my-files-{machine[:6]}"},
        "entries": entries,
        "within": list(map(personal_name, (*everywhere.values(), rules, *local))),
        "unread": list(reading.unread),
    }
