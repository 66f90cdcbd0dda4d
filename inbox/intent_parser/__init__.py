"""A grammar-based parser that detects tidy, find and open requests in English messages.

When in doubt it detects nothing, and the message is delivered as plain text.
"""

from inbox.intent_parser.parser import parse_intent
from inbox.intent_parser.result import ParsedIntent

__all__ = ["ParsedIntent", "parse_intent"]
