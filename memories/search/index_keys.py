"""The keys under which the search indexes are stored."""

import hashlib


def index_key(project_id: int, name: str) -> int:
    """A 64-bit hash of a project and a term or model name, which keeps the indexes small."""
    digest = hashlib.blake2b(f"{project_id} {name}".encode(), digest_size=8).digest()
    return int.from_bytes(digest, "big", signed=True)
