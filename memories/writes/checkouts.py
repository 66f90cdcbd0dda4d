"""Validating the checkout that a write comes with, and carrying it over to new words."""

import re
from dataclasses import replace

from memories.models import Memory
from memories.writes.drafts import clean_paths, merge_paths
from projects.errors import Invalid, TooLarge
from projects.validation import Redactor, quoted
from thyma.shared.checkout import (
    MAX_FILES,
    MAX_FILES_PER_NAME,
    MAX_NAMES,
    Checkout,
    chosen_paths,
    folder_of,
    is_named_in,
)
from thyma.shared.json_type import Json
from thyma.shared.text.limits import PATH_LENGTH

_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_CLONE = re.compile(r"[0-9a-f]{0,64}")
_NAME = re.compile(r"\w{1,80}", re.ASCII)
_NOT_A_FILE = re.compile(r"^$|^/|(^|/)\.\.(/|$)|[\x00-\x1f]")


def clean_checkout(checkout: Checkout | None, redactor: Redactor) -> Json | None:
    """Teammates' machines pass these values to git and open these files, so they are strict."""
    if checkout is None:
        return None
    check_commit(checkout.commit)
    check_commit(checkout.base or checkout.commit)
    if not _CLONE.fullmatch(checkout.clone) or not all(map(_NAME.fullmatch, checkout.names)):
        raise Invalid("A checkout's clone must be hexadecimal, and its names must be identifiers.")
    if (
        len(checkout.files) > MAX_FILES
        or len(checkout.names) > MAX_NAMES
        or any(len(files) > MAX_FILES_PER_NAME for files in checkout.names.values())
    ):
        raise TooLarge(
            f"A checkout has at most {MAX_FILES} files and {MAX_NAMES} names, "
            f"with {MAX_FILES_PER_NAME} files for each name."
        )
    for file in (*checkout.files, *(file for each in checkout.names.values() for file in each)):
        check_file(file)
    checkout = replace(
        checkout,
        branch=redactor.clean_line(checkout.branch, "branch", PATH_LENGTH),
        former_paths=clean_paths(checkout.former_paths, redactor),
    )
    return checkout.without_secrets(lambda text: redactor.clean(text, "checkout")).to_json()


def check_commit(commit: str) -> None:
    if not _COMMIT.fullmatch(commit):
        raise Invalid(f"{quoted(commit)} must be a full commit ID, in lower case.")


def check_file(file: str) -> None:
    if len(file) > PATH_LENGTH or _NOT_A_FILE.search(file):
        raise Invalid(
            f"{quoted(file)} must be a file's path from the repository's root, "
            f"of at most {PATH_LENGTH} characters."
        )


def all_text(memory: Memory) -> str:
    return f"{memory.title}\n{memory.when}\n{memory.body}"


def still_cited(checkout: Checkout, memory: Memory) -> Checkout:
    text = all_text(memory)
    targets = {*memory.paths, *map(folder_of, memory.paths)}
    return checkout.citing_only(lambda cited: cited in targets or is_named_in(text, cited))


def carried_over(earlier: Json | None, memory: Memory) -> Json | None:
    """For new words that come without a checkout, as in the dashboard: keep what they cite."""
    return still_cited(Checkout.from_json(earlier), memory).to_json() if earlier else None


def after_edit(memory: Memory, latest: Json | None) -> Json | None:
    """`memory` has its new words. Editing it elsewhere does not merge its branch."""
    earlier = carried_over(memory.checkout, memory)
    if not (earlier and latest):
        return earlier or latest
    if latest.get("branch") not in (None, earlier.get("branch")):
        return latest  # The new words describe that branch, even if what they cite is gone there.
    return _combined(earlier, latest, stay="branch" in earlier and "branch" not in latest)


def after_repeat(earlier: Json | None, latest: Json | None) -> Json | None:
    """What was known outside any branch does not become a branch's by being said again there."""
    if not latest:
        return earlier
    if not earlier:
        return Checkout.from_json(latest).without_branch().to_json()
    return _combined(earlier, latest, stay="branch" in latest and "branch" not in earlier)


def _combined(earlier: Json, latest: Json, *, stay: bool) -> Json:
    """A citation that is gone by now keeps the earlier commit, from which it can be traced."""
    old, new = Checkout.from_json(earlier), Checkout.from_json(latest)
    if stay or not set(old.citations) <= set(new.citations):
        return old.with_citations_of(new).to_json()
    return latest


def inherited_paths(old: Memory, new: Memory) -> list[str]:
    """A replacement keeps the paths that were chosen, unless others were chosen for it."""
    if chosen_paths(new.paths, all_text(new)):
        return new.paths
    kept = chosen_paths(old.paths, all_text(old)) if new.paths else old.paths
    return merge_paths(kept, new.paths)


def follow_moves(paths: list[str], moved: dict[str, str]) -> list[str]:
    return merge_paths(_followed(path, moved) for path in paths)


def with_former_paths(checkout: Checkout, before: list[str], after: list[str]) -> Checkout:
    former = merge_paths(path for path in (*before, *checkout.former_paths) if path not in after)
    return replace(checkout, former_paths=former)


def _followed(path: str, moved: dict[str, str]) -> str:
    if (folder := folder_of(path)) not in moved:
        return moved.get(path, path)
    # A folder may be given without its slash.
    return (moved[folder] + f"{path}/".removeprefix(folder)).removesuffix("/")
