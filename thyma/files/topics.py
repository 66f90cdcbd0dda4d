"""Topic files: the longer notes that the lines of a memory index link to."""

import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from thyma.files.discovery import is_memory_file
from thyma.files.document import Document, as_note, front_matter_length
from thyma.files.pointers import ANY_ID
from thyma.files.privacy import is_personal
from thyma.files.textfile import TextFile, line_end, read_file, split_lines, usual_newline
from thyma.shared.errors import ThymaError

_LINK = re.compile(r"\]\(<?([^()<>\n#:]{1,300}?\.md)(?:#[^)\n]{0,200})?>?\)|`([\w./-]{1,200}\.md)`")
_BACKLINK = "Also kept in Thyma: "
_COPY = re.compile(r"\n\n---\n\nCopied from the topic file `[^`\n]+`:\n")
_PROJECT_DOCUMENTS = re.compile(r"(?i)readme|changelog|contributing|licen[sc]e|security|skill")


@dataclass(frozen=True)
class Topic:
    name: str
    file: TextFile
    description: str
    body: str
    # Claude Code's memory type: user, feedback, project or reference.
    type: str = ""

    def appended_to(self, entry: str) -> str:
        """Other machines cannot follow the link, so the memory carries the topic's text."""
        return f"{entry}\n\n---\n\nCopied from the topic file `{self.name}`:\n\n{self.body}"


def without_topic_text(note: str) -> str:
    return _COPY.split(note, maxsplit=1)[0]


def topics_of(entry: str, index: Path) -> list[Topic]:
    if ".md" not in entry:
        return []
    names = dict.fromkeys(unquote(link or code) for link, code in _LINK.findall(entry))
    return [topic for name in names if (topic := _read_topic(name, index))]


def shareable_topics(entry: str, index: Document) -> list[Topic]:
    """The linked topics that may be copied into a memory. A team file's personal ones may not."""
    topics = topics_of(entry, index.file.path)
    return [topic for topic in topics if index.is_personal or not is_personal(topic.file.path)]


def _read_topic(name: str, index: Path) -> Topic | None:
    """Read a topic file. None for any other file, which a link must never get rewritten."""
    folder = index.resolve().parent
    try:
        path = (folder / name).resolve()
        if not path.is_relative_to(folder) or path.suffix != ".md" or path == index.resolve():
            return None
        if is_memory_file(path) or _PROJECT_DOCUMENTS.fullmatch(path.stem) or "`" in name:
            return None
        file = read_file(path)
    except (ThymaError, OSError, ValueError, RuntimeError):
        return None
    lines = split_lines(file.text)
    body = front_matter_length(lines)
    front = as_note("".join(lines[:body]))
    typed = re.search(r"(?m)^\s*type: *(user|feedback|project|reference)\b", front)
    at_root = (folder / ".git").exists()
    in_index = index.name == "MEMORY.md" and (path.parent == folder or not at_root)
    if not (typed or in_index):
        return None
    description = re.search(r"(?m)^description: *[>|]?-?\s*(.+)", front)
    text = re.sub(rf"\n\n{_BACKLINK}{ANY_ID.pattern}", "", as_note("".join(lines[body:])))
    summary = description[1].strip("\"' ") if description else ""
    return Topic(name, file, summary, text, typed[1] if typed else "")


def changed_topic(note: str, index: Document) -> Topic | None:
    """The topic file that this note holds a copy of, if the two now differ."""
    entry = without_topic_text(note)
    topics = shareable_topics(entry, index) if entry != note else []
    return topics[0] if len(topics) == 1 and topics[0].appended_to(entry).strip() != note else None


def with_backlink(topic: TextFile, memory_id: str) -> TextFile:
    if _BACKLINK + memory_id in topic.text:
        return topic
    # Placed before the final line end, so that a file without one stays without.
    last = split_lines(topic.text)[-1] if topic.text else ""
    end = line_end(last)
    newline = usual_newline(topic.text)
    head = topic.text.removesuffix(end)
    if head.endswith("\r") and newline == "\n":  # Together they would read as one line end.
        newline = "\r"
    return topic.with_text(f"{head}{newline * 2}{_BACKLINK}{memory_id}{end}")


def without_backlink(topic: TextFile, memory_id: str) -> TextFile:
    link = rf"(?:\r\n\r\n|\n\n|\r\r|\r?\n|^){_BACKLINK}{memory_id}(?=[\r\n]|$)"
    return topic.with_text(re.sub(link, "", topic.text))
