"""Opening an imported file, compressed or not, as a stream of text."""

import codecs
import gzip
import io
import re
import zipfile
from dataclasses import dataclass
from typing import IO, Any, cast

from thyma.shared.text.decoding import detect_encoding, is_unicode
from thyma.shared.text.limits import describe_size
from thyma.shared.transfer.records import BadFile

HEAD_BYTES = 256 * 1024
_OPENMEMORY_MEMBER = "memories.jsonl.gz"


class _Replay(io.RawIOBase):
    """Returns the bytes already read, then the rest of the file, since a pipe cannot seek."""

    def __init__(self, head: bytes, rest: IO[bytes], most_bytes: int | None = None) -> None:
        self._head, self._rest = io.BytesIO(head), rest
        self._most_bytes, self._bytes_read = most_bytes, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self._head.read(len(buffer)) or self._rest.read(len(buffer))
        self._bytes_read += len(chunk)
        if self._most_bytes and self._bytes_read > self._most_bytes:
            limit = describe_size(self._most_bytes)
            raise BadFile(f"It unpacks to over {limit}. `thyma import` takes any size.")
        buffer[: len(chunk)] = chunk
        return len(chunk)


@dataclass(frozen=True)
class Text:
    # Lines end in "\n". An invalid byte becomes a lone surrogate, so only its record is lost.
    stream: IO[str]
    head: str
    remark: str = ""


def open_text(file: IO[bytes], encoding: str | None, most_bytes: int | None) -> Text:
    head = file.read(HEAD_BYTES)
    if head.startswith(b"PK\x03\x04"):
        file = _openmemory_member(file)
        head = file.read(HEAD_BYTES)
    if head.startswith(b"\x1f\x8b"):
        file = cast(IO[bytes], gzip.GzipFile(fileobj=io.BufferedReader(_Replay(head, file))))
        head = file.read(HEAD_BYTES)

    chosen = _encoding_of(head, encoding)
    first = codecs.getincrementaldecoder(chosen)("replace").decode(head)
    remark = ""
    if not is_unicode(chosen) and chosen != encoding:
        remark = f"It is not UTF-8, so it was read as {chosen}. --encoding names another."
    buffered = io.BufferedReader(_Replay(head, file, most_bytes))
    stream = io.TextIOWrapper(buffered, chosen, errors="surrogateescape")
    return Text(stream, re.sub("\r\n?", "\n", first), remark)


def _openmemory_member(file: IO[bytes]) -> IO[bytes]:
    if not file.seekable():
        raise BadFile("A ZIP file cannot be read from a pipe. Name the file.")
    archive = zipfile.ZipFile(file)
    for member in archive.infolist():
        is_encrypted = member.flag_bits & 1
        if member.filename.rpartition("/")[2] == _OPENMEMORY_MEMBER and not is_encrypted:
            return archive.open(member)
    raise BadFile(
        f"That is a ZIP file without OpenMemory's {_OPENMEMORY_MEMBER}. Unpack it and import "
        "its files. Save a spreadsheet as CSV first; for a backup, use `thyma recover`."
    )


def _encoding_of(head: bytes, named: str | None) -> str:
    detected = detect_encoding(head)
    # --encoding applies to all the files, so a byte order mark overrides it.
    has_bom = detected in ("utf-8-sig", "utf-16", "utf-32")
    chosen = detected if has_bom else named or detected
    if chosen is None or head.startswith(b"%PDF"):
        raise BadFile("That is not a text file. Import reads Markdown, text, CSV and JSON.")
    return chosen
