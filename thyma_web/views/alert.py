from dataclasses import dataclass


@dataclass(frozen=True)
class Alert:
    """One line of "Needs attention" on the project's home, and where to deal with it."""

    text: str
    url: str = ""
    action: str = ""
