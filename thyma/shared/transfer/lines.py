"""Reading a file's lines, with a limit on their length."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO

from thyma.shared.text.limits import REQUEST_BYTES, describe_size
from thyma.shared.transfer.records import BadFile


def bounded_lines(stream: IO[str], already_read: Iterable[str] = ()) -> Iterator[str]:
    rest = iter(lambda: stream.readline(REQUEST_BYTES), "")
    for number, line in enumerate(chain(already_read, rest), 1):
        if len(line) == REQUEST_BYTES:
            raise BadFile(f"Line {number:,} is over the limit of {describe_size(REQUEST_BYTES)}.")
        # Concatenated files have a byte order mark at the start of each part.
        yield line.lstrip("\ufeff")
