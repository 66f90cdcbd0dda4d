"""Records of the reference MCP memory server, claude-mem and beads."""

import json
import re
from contextlib import suppress

from thyma.shared.json_type import Json
from thyma.shared.text.display import shorten
from thyma.shared.transfer.records import BadRecord, Items, Problem, Record

MCP_SOURCE = "mcp-memory"
GRAPH_FIELDS = {"type", "name", "entityType", "observations", "from", "to", "relationType"}
_SUMMARY_PARTS = ("request", "investigated", "learned", "completed", "next_steps", "notes")


def is_marker(row: Json) -> bool:
    """Whether this is the header record of an mcp-knowledge-graph or beads file."""
    return row.get("type") == "_aim" or "_schema" in row


def is_graph_record(row: Json) -> bool:
    return bool(row.keys() & {"observations", "relationType", "entityType"})


def graph_facts(line: int, row: Json) -> Items:
    def named(field: str) -> str:
        value = row.get(field)
        if not isinstance(value, str) or not value.strip():
            raise BadRecord(f'It has no "{field}".')
        return value.strip()

    def fact(text: str, *tags: str) -> Record:
        fields = {"type": "semantic", "text": text, "tags": list(tags), "source": MCP_SOURCE}
        return Record(line, fields)

    if "relationType" in row:
        yield fact(f"{named('from')} {named('relationType').replace('_', ' ')} {named('to')}")
        return
    name, kind = named("name"), str(row.get("entityType") or "").strip()
    tags = [shorten(kind, 64)] if kind else []
    observations = row.get("observations") or []
    if not isinstance(observations, list):
        raise BadRecord("observations must be a list of texts.")
    if not observations:
        yield fact(f"{name}: {kind}" if kind else name, *tags)
    for number, observation in enumerate(observations, 1):
        if isinstance(observation, str) and observation.strip():
            yield fact(f"{name}: {observation.strip()}", *tags)
        else:
            yield Problem(line, f"Observation {number} is empty, or is not text.")


def is_claude_mem(row: Json) -> bool:
    return {"narrative", "facts"} <= row.keys() or {"learned", "next_steps"} <= row.keys()


def from_claude_mem(row: Json) -> Json:
    """An observation or a session's summary, as a plain record."""
    rest = {name: value for name, value in row.items() if name != "created_at_epoch"}
    if "narrative" in row:
        parts = [rest.pop(name, None) for name in ("subtitle", "narrative", "text")]
        parts.append("\n".join(f"- {fact}" for fact in _stored_list(rest.pop("facts", None))))
        rest["tags"] = _stored_list(rest.pop("concepts", None))[:10]
    else:
        sections = {name.replace("_", " "): rest.pop(name, None) for name in _SUMMARY_PARTS}
        parts = [f"{name.capitalize()}: {text}" for name, text in sections.items() if text]
        rest["type"] = "episode"
    text = "\n\n".join(str(part) for part in parts if part)
    return rest | {"text": text or rest.get("title")}


def _stored_list(value: object) -> list[object]:
    """claude-mem exports its lists as it stores them: as JSON inside a string."""
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    return value if isinstance(value, list) else [value] if value else []


def is_beads_memory(row: Json) -> bool:
    return row.get("_type") == "memory" and "value" in row


def is_beads_issue(row: Json) -> bool:
    return row.get("_type") == "issue" or {"id", "status", "issue_type"} <= row.keys()


def from_beads(row: Json) -> Json:
    """Convert a beads memory. A hand-written key, such as `never-do`, is put before the text."""
    key, text = str(row.get("key") or ""), row["value"]
    if isinstance(text, str) and not all(
        w in text.lower() for w in re.findall(r"[^\W_]+", key.lower())
    ):
        text = f"{key}: {text}"
    return {"id": key, "text": text}
