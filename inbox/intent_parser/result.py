from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class ParsedIntent:
    intent: Literal["tidy", "find", "open"]
    # The agent that a request is to be passed on to.
    target: str = ""
    topic: str = ""
    # Whether the message surely holds nothing more for its recipient.
    is_whole: bool = True
