from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class ParsedIntent:
    intent: Literal["tidy", "find", "open"]
    # The agent to relay the request to, if it is not for the recipient.
    target: str = ""
    topic: str = ""
    # True if the message contains nothing but this request.
    is_whole_message: bool = True
