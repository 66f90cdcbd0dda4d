"""Measures how accurately inbox messages are parsed: `python -m benchmarks.asks [FILE...]`."""

import sys
from collections.abc import Iterator
from pathlib import Path

from inbox.intent_parser import parse_intent

DATA = Path(__file__).with_name("asks_data")
PLAIN = "message"


def labelled(path: Path) -> Iterator[tuple[str, str]]:
    label = PLAIN
    for line in path.read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            label = line.strip("[]")
        elif line and not line.startswith("#"):
            yield line, label


def parsed_label(text: str, label: str = PLAIN) -> str:
    """Return the parser's label. A request to pass on is addressed to the coordinator."""
    ask = parse_intent(text, addressee="lead" if label.startswith("tidy ") else "impl_api")
    return f"{ask.intent} {ask.target or ask.topic}".strip() if ask else PLAIN


def main() -> None:
    for path in [Path(name) for name in sys.argv[1:]] or sorted(DATA.glob("*.txt")):
        rows = [(text, label, parsed_label(text, label)) for text, label in labelled(path)]
        asks = [got == label for _, label, got in rows if label != PLAIN]
        plain = [got == label for _, label, got in rows if label == PLAIN]
        print(
            f"{path.name}: {sum(asks)} of {len(asks)} asks understood, "
            f"{sum(plain)} of {len(plain)} other messages left plain"
        )
        for text, label, got in rows:
            if got != label:
                print(f"  {got}, not {label}: {text}")


if __name__ == "__main__":
    main()
