"""Writing a project's export as Markdown, with a folder for each agent."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from textwrap import indent

from thyma.shared.json_type import Json
from thyma.shared.text.display import count_memories, one_line, printable

JSON_DETAILS = ("cues", "paths", "checkout", "personal", "user_id", "expires_at")
_LISTS = {"semantic": "facts", "procedural": "rules", "episodic": "episodes"}


def write_folder(records: Iterable[Json], folder: Path) -> int:
    """Return how many memories were written. The trash and earlier revisions are left out."""
    project: Json = {}
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for record in records:
        if record["kind"] == "project":
            project = record
        elif record["kind"] == "session" and record["title"]:
            entry = f"- {record['started_at'][:10]}: {one_line(record['title'])}\n"
            _append(folder, record["agent"], "sessions", entry)
        elif record["kind"] == "memory" and record["status"] == "live":
            counts[record["agent"]][record["type"]] += 1
            if record["type"] == "note":
                _write_note(folder, record)
            else:
                text = indent(printable(record["text"]).strip(), "  ").lstrip()
                entry = f"- {text}\n  <!-- {_details(record)} -->\n"
                _append(folder, record["agent"], _LISTS[record["type"]], entry)
    (folder / "README.md").write_text(_index(project, counts), encoding="utf-8")
    return sum(each.total() for each in counts.values())


def _folder_name(agent: str) -> str:
    # Escaped, not dropped, so that two agents never share a folder.
    return re.sub(r"[^\w@+-]", lambda found: f"~{ord(found[0]):x}", agent)


def _details(memory: Json) -> str:
    marks = [name for name in ("pinned", "private") if memory[name]]
    tags = [f"#{one_line(tag).replace('--', '-')}" for tag in memory["tags"]]
    return " ".join([memory["id"], memory["created_at"][:10], *marks, *_as_json(memory), *tags])


def _as_json(memory: Json) -> list[str]:
    """Free text, escaped so that it neither ends the comment nor looks like the start of a tag."""
    fields = {name: memory[name] for name in JSON_DETAILS if memory.get(name)}
    return [json.dumps(fields).replace("--", r"-\u002d").replace("#", r"\u0023")] if fields else []


def _append(folder: Path, agent: str, name: str, entry: str) -> None:
    path = folder / _folder_name(agent) / f"{name}.md"
    path.parent.mkdir(exist_ok=True)
    with path.open("a", encoding="utf-8") as file:
        file.write(entry if file.tell() else f"# {name.capitalize()} of {agent}\n\n{entry}")


def _write_note(folder: Path, note: Json) -> None:
    words = "-".join(re.findall(r"\w+", f"{note['title'][:40]} {note['id']}".lower()))
    path = folder / _folder_name(note["agent"]) / "notes" / f"{words}.md"
    path.parent.mkdir(parents=True, exist_ok=True)
    when = [f"When: {one_line(note['when'])}"] if note["when"] else []
    parts = [f"# {one_line(note['title'])}", f"<!-- {_details(note)} -->", *when, note["text"]]
    path.write_text(printable("\n\n".join(parts)).rstrip("\n") + "\n", encoding="utf-8")


def _index(project: Json, counts: dict[str, Counter[str]]) -> str:
    total = count_memories(sum(each.total() for each in counts.values()))
    places = {kind: f"{name}.md" for kind, name in _LISTS.items()} | {"note": "notes/"}
    lines = [
        f"# {project['name']}\n",
        f"{total}, exported from Thyma on {project['exported_at'][:10]}.\n",
        "| Agent | Facts | Rules | Episodes | Notes |",
        "|---|---|---|---|---|",
    ]
    for agent, by_type in sorted(counts.items()):
        cells = [
            f"[{by_type[kind]:,}]({_folder_name(agent)}/{place})" if by_type[kind] else ""
            for kind, place in places.items()
        ]
        lines.append(f"| {' | '.join([f'`{agent}`', *cells])} |")
    return "\n".join(lines) + "\n"
