"""Public IDs: a prefix that names the kind, and ten random characters."""

import re
import secrets

# No 0/o or 1/i/l, which are mistaken for each other, and no u, which keeps rude words out.
ALPHABET = "23456789abcdefghjkmnpqrstvwxyz"
LENGTH = 10

MEMORY = "thyma-mem-"
CHANGE = "thyma-chg-"
SESSION = "thyma-ses-"
PROJECT = "thyma-prj-"
TOKEN = "thyma-tok-"
THREAD = "thyma-thr-"
MESSAGE = "thyma-msg-"
REQUEST = "thyma-req-"

MEMORY_ID = re.compile(rf"{MEMORY}[{ALPHABET}]{{{LENGTH}}}(?![0-9a-z])", re.IGNORECASE)


def new_id(prefix: str) -> str:
    # One random number for the whole ID, since each costs a system call.
    base = len(ALPHABET)
    number = secrets.randbelow(base**LENGTH)
    return prefix + "".join(ALPHABET[number // base**place % base] for place in range(LENGTH))


def normalise_id(prefix: str, typed: str) -> str:
    """Accept an ID as people paste it: in any case, in backticks, or without its prefix."""
    return prefix + typed.strip().strip("`").lower().removeprefix(prefix)
