"""Read a text file in any encoding, and replace it without losing data."""

import codecs
import fcntl
import glob
import os
import re
import stat
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from thyma.shared.errors import ThymaError
from thyma.shared.home import sync_to_disk
from thyma.shared.text.decoding import detect_encoding, is_unicode
from thyma.shared.text.limits import FILE_BYTES, describe_size

# Not str.splitlines, which also splits at form feeds and U+2028, as Markdown does not.
_LINE = re.compile(r"[^\r\n]*+(?:\r\n|\r|\n)|[^\r\n]++")
_STAGED = ".thyma-staged"
# Ends the hint of a tidied file that is not Unicode, since too little may be left to detect from.
ENCODING_NOTE = re.compile(r"(?:(?<=ID`\.)|(?<=ID\.md`\.)) Encoding: [\w-]{1,20}\.")
_NOTED_ENCODING = re.compile(rb"ID(?:\.md)?`\.[\s>]+Encoding:[\s>]+([\w-]{1,20})\.")
NEWLINE = re.compile(r"\r\n|\r|\n")


class FileChanged(ThymaError):
    code = "file_changed"


def split_lines(text: str) -> list[str]:
    """Each line with its own line end."""
    return _LINE.findall(text)


def line_end(line: str) -> str:
    return line[len(line.rstrip("\r\n")) :]


def usual_newline(text: str) -> str:
    counts = Counter(NEWLINE.findall(text))
    return max(counts, key=counts.__getitem__, default="\n")


@dataclass(frozen=True)
class Encoding:
    name: str = "utf-8"
    bom: bytes = b""

    def encode(self, text: str) -> bytes:
        """Encode without the BOM. An invalid byte in a UTF-8 file is written back unchanged."""
        return text.encode(self.name, "surrogateescape")

    @property
    def note(self) -> str:
        return "" if is_unicode(self.name) else f" Encoding: {self.name}."

    def can_hold(self, text: str) -> bool:
        try:
            self.encode(text)
        except UnicodeEncodeError:
            return False
        return True


@dataclass(frozen=True)
class TextFile:
    path: Path
    text: str
    encoding: Encoding = Encoding()

    @property
    def data(self) -> bytes:
        return self.encoding.bom + self.encoding.encode(self.text)

    def with_text(self, text: str) -> "TextFile":
        return TextFile(self.path, text, self.encoding)


def read_file(path: Path, encoding: str | None = None) -> TextFile:
    try:
        # Checked before opening, since opening a pipe would wait for ever.
        if not stat.S_ISREG(path.stat().st_mode):
            raise ThymaError(f"{path} is not a file. Name a Markdown file.", code="not_a_file")
        with path.open("rb") as file:
            data = file.read(FILE_BYTES + 1)
    except OSError as error:
        raise ThymaError(f"Cannot read {path}: {error.strerror}.", code="unreadable") from None
    if len(data) > FILE_BYTES:
        raise ThymaError(
            f"{path} is over the limit of {describe_size(FILE_BYTES)} for a memory file. Split it.",
            code="too_large",
        )
    return decode(path, data, encoding)


def decode(path: Path, data: bytes, encoding: str | None = None) -> TextFile:
    """Decode a file. Refuses one that could not be written back byte for byte."""
    if name := encoding or _noted_encoding(data) or detect_encoding(data):
        exact = _with_byte_order(name, data)
        errors = "surrogateescape" if exact.name == "utf-8" else "strict"
        with suppress(UnicodeError):
            file = TextFile(path, data[len(exact.bom) :].decode(exact.name, errors), exact)
            if "\0" not in file.text and file.data == data:
                return file
    cause = f"is not valid {encoding}" if encoding else "is binary, or in an unknown encoding"
    raise ThymaError(f"{path} {cause}. If it is text, save it as UTF-8.", code="not_text")


def _noted_encoding(data: bytes) -> str | None:
    """The encoding that `tidy` noted, unless the file has since been saved as UTF-8."""
    is_utf8 = data.decode("utf-8", "ignore").encode() == data
    if note := _NOTED_ENCODING.search(data):
        name = None if is_utf8 and not data.isascii() else note[1].decode()
    else:
        # Release 1 noted nothing. It read every such file as cp1252, and gave it ASCII arrows.
        is_legacy = not is_utf8 and b" -> thyma-mem-" in data and "→".encode() not in data
        name = "cp1252" if is_legacy else None
    with suppress(LookupError, UnicodeError):
        return name if name and data.decode(name) else None
    return None


def _with_byte_order(name: str, data: bytes) -> Encoding:
    """Python's utf-16 and utf-32 write this machine's byte order, which may not be the file's."""
    name = codecs.lookup(name).name.removesuffix("-sig")
    for codec in (f"{name}-be", f"{name}-le") if name in ("utf-16", "utf-32") else (name,):
        bom = "\ufeff".encode(codec, "ignore")
        if data.startswith(bom):
            return Encoding(codec, bom)
    return Encoding(codec)


def require_writable(path: Path, other_names: Sequence[Path] = ()) -> None:
    target = path.resolve()
    status = target.stat()
    # Check the mode too, so that root also respects a read-only file.
    if not (status.st_mode & 0o222 and os.access(target, os.W_OK)):
        raise ThymaError(f"{path} is read-only. Make it writable first.", code="read_only")
    if not os.access(target.parent, os.W_OK):
        raise ThymaError(f"Cannot write in {target.parent}: permission denied.", code="read_only")
    if status.st_nlink > 1 + len(_hard_links(target, other_names)):
        raise ThymaError(
            f"{path} has a hard link elsewhere, which would keep the old text. "
            "Make that one a symbolic link.",
            code="hard_linked",
        )


def replace_file(old: TextFile, new: TextFile, other_names: Sequence[Path] = ()) -> None:
    """Replace a file atomically, through any symlink. Raises FileChanged if `old` is stale."""
    target = old.path.resolve()
    changed = FileChanged(f"{old.path} keeps changing, and was left alone. Run the command again.")
    try:
        with _locked(target.parent), target.open("rb") as replaced:
            links = _hard_links(target, other_names)
            for leftover in target.parent.glob(f".{glob.escape(target.name)}.*{_STAGED}"):
                leftover.unlink(missing_ok=True)  # From a run that was killed.
            with _staged(target, new.data) as staged:
                if target.read_bytes() != old.data:
                    raise changed
                staged.replace(target)
            # Other programs take no lock. A write just before the rename is in the old inode.
            latest = replaced.read()
            if latest != old.data:
                with _staged(target, latest) as staged:
                    staged.replace(target)
            for link in links:
                _relink(link, target)
    except OSError as error:
        raise ThymaError(f"Cannot write {old.path}: {error.strerror}.", code="unwritable") from None
    if latest != old.data:
        raise changed


def _hard_links(target: Path, names: Sequence[Path]) -> set[Path]:
    return {name.resolve() for name in names if name.exists() and name.samefile(target)} - {target}


def _relink(link: Path, target: Path) -> None:
    staged = link.with_name(f".{link.name}.{os.getpid()}{_STAGED}")
    staged.hardlink_to(target)
    staged.replace(link)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # Some network file systems have no locks.
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
        with suppress(OSError):
            sync_to_disk(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def _staged(target: Path, data: bytes) -> Iterator[Path]:
    """A temporary file beside the target, with this data and the target's mode and owner."""
    status = target.stat()
    descriptor, name = tempfile.mkstemp(_STAGED, f".{target.name}.", target.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            with suppress(PermissionError):
                # The group first: any member may set it, but only root may set the owner.
                os.fchown(descriptor, -1, status.st_gid)
                os.fchown(descriptor, status.st_uid, -1)
            os.fchmod(descriptor, stat.S_IMODE(status.st_mode))
            sync_to_disk(descriptor)
        yield Path(name)
    finally:
        Path(name).unlink(missing_ok=True)
