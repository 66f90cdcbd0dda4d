"""Detecting text encodings, and parsing hand-edited JSON."""

import json
import re
from collections import Counter
from typing import Any

# A model tends to wrap its JSON in a code fence.
_FENCED = re.compile(r"\A\s*```\w*(\s.*)```\s*\Z", re.DOTALL)
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-16-le", "utf-32", "utf-32-be", "utf-32-le"),
    *("cp1250", "cp1252", "cp1254", "cp1257", "cp1258", "iso8859-2"),
    *("iso2022_jp_2", "iso2022_jp_2004", "iso2022_jp_ext"),
)
# In these encodings, whole words are non-ASCII. They are tried only if the text has such a word, so
# that a lone è is not taken for Cyrillic.
_OTHER_SCRIPTS = (
    *("cp866", "cp874", "cp1251", "cp1253", "cp1255", "cp1256", "koi8-r", "koi8-u"),
    *("big5hkscs", "cp932", "cp949", "euc_jis_2004", "gb18030", "shift_jis_2004"),
)
_NON_ASCII_WORD = re.compile(rb"(?:[\x80-\xff].?){3}")
_ISO_2022_JP_START = "\x1b$B"


def detect_encoding(raw: bytes) -> str | None:
    """The Python codec for these bytes, or None if they are not text."""
    # Recognise UTF-8, even slightly damaged, without chardet: it imports too slowly for a hook.
    text = raw.decode("utf-8", "replace")
    non_ascii = len(text) - len(text.encode("ascii", "ignore"))
    is_other = "\0" in text or _ISO_2022_JP_START in text
    if not is_other and text.count("\ufffd") * 2 <= non_ascii:
        return "utf-8-sig" if text.startswith("\ufeff") else "utf-8"

    import chardet

    guesses = chardet.detect_all(
        raw,
        ignore_threshold=True,
        include_encodings=_ENCODINGS + _OTHER_SCRIPTS
        if _NON_ASCII_WORD.search(raw)
        else _ENCODINGS,
        max_bytes=len(raw),
        prefer_superset=True,
        compat_names=False,
    )
    # A lone £ or ë fits several code pages about equally, and Windows-1252 is by far the commonest.
    for guess in guesses:
        if guess["encoding"] == "cp1252":
            guess["confidence"] = guess["confidence"] * 1.3 + 0.01
    return max(guesses, key=lambda guess: guess["confidence"])["encoding"]


def is_unicode(encoding: str) -> bool:
    return encoding.startswith("utf-")


def decode_text(raw: bytes) -> str:
    """Decode Unicode input and normalise its line ends.

    Other encodings are refused, since these callers have no `--encoding` to correct a wrong guess.
    """
    encoding = detect_encoding(raw)
    if not (encoding and is_unicode(encoding)):
        encoding = "utf-8"
    try:
        text = raw.decode(encoding)
    except UnicodeDecodeError as error:
        raise ValueError(f"byte {error.start} is not valid text; save it as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def parse_edited_json(text: str) -> Any:
    """JSON that a person or a model has edited. Raises ValueError with the cause."""
    if not text.strip():
        raise ValueError("it is empty")
    try:
        return json.loads(_FENCED.sub(r"\1", text), object_pairs_hook=_reject_duplicate_keys)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if repeated := [name for name, n in Counter(name for name, _ in pairs).items() if n > 1]:
        raise ValueError(f"one object has {repeated[0][:40]!r} twice")
    return dict(pairs)
