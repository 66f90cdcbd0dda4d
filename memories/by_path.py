"""The memories whose paths match some files."""

import posixpath
from collections.abc import Sequence
from pathlib import PurePosixPath

from django.db.models import Q, QuerySet

from memories.models import Memory
from memories.models.seeded import loaded_with
from projects.errors import Invalid
from projects.validation import quoted
from thyma.shared.globs import GlobIndex, is_outside_repository, precedence

MAX_MATCHES = 100
# In the text form of an array, which opens with a brace: a path that is more than a plain name.
_HAS_PATTERN = r"[*?[]|.\{|//|\./"


def at_files(among: QuerySet[Memory], files: Sequence[str]) -> list[int]:
    """Primary keys, the most specific first."""
    if not (files := list(map(_clean, files))):
        return []
    folders = {str(folder) for file in files for folder in PurePosixPath(file).parents}
    plain = [*files, *folders, *(f"{folder}/" for folder in folders)]
    rows = among.filter(
        Q(paths__overlap=plain) | Q(paths__regex=_HAS_PATTERN) | Q(checkout__has_key="former_paths")
    ).values_list(
        "pk", "paths", "checkout__former_paths", "type", "updated_at", "seed", "content_hash"
    )
    index = GlobIndex(
        (
            (precedence(kind, bool(loaded_with(seed, content_hash)), updated_at), pk),
            paths + (former or []),
        )
        for pk, paths, former, kind, updated_at, seed, content_hash in rows
        if paths
    )
    found = index.matching(*files)
    ranked = sorted(found, key=lambda key: (found[key], key), reverse=True)
    return [pk for _, pk in ranked[:MAX_MATCHES]]


def _clean(file: str) -> str:
    if not file.strip() or is_outside_repository(file):
        raise Invalid(
            f"The file {quoted(file)} must be relative to the repository's root, "
            "as in 'src/billing/tax.py'."
        )
    return posixpath.normpath(file)
