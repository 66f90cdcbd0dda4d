from dataclasses import dataclass


@dataclass(frozen=True)
class Alert:
    """One line of "Needs attention" on the project's home page, with a link to act on it."""

    text: str
    url: str = ""
    action: str = ""
