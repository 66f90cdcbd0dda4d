"""Recognising a few asks in English, by grammar alone. In doubt, a message is just a message."""

from inbox.intent_parser.parser import parse_intent
from inbox.intent_parser.result import ParsedIntent

__all__ = ["ParsedIntent", "parse_intent"]
