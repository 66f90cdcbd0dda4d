"""Adding the state of the checkout to a write."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from thyma.repository.citations import FileIndex, file_mentions, name_mentions
from thyma.repository.code_names import locate_names
from thyma.repository.git import git, untracked_files, visible_files
from thyma.repository.refs import DETACHED, Refs, read_refs
from thyma.shared.checkout import (
    MAX_FILES,
    MAX_NAMES,
    TEXT_FIELDS,
    Checkout,
    chosen_paths,
    folder_of,
    is_named_in,
    is_the_projects,
    text_of,
)
from thyma.shared.globs import matches
from thyma.shared.json_type import Json
from thyma.shared.text.display import one_line
from thyma.shared.text.limits import MAX_PATHS, PATH_LENGTH

# The time to search for code names. Past it the memory is saved without them.
SECONDS_PER_MEMORY = 1
MAX_SECONDS = 60


def as_written_in(root: Path, memory: Json) -> Json:
    return with_checkout(root, [memory])[0] if is_the_projects(memory) else memory


def as_edited_in(root: Path, current: Json, changes: Json) -> Json:
    """An edit's body. The files that new words name replace those that the old ones did."""
    edited = current | changes | {"checkout": None}
    if current["type"] == "procedural" and "text" not in changes:
        edited["text"] = None  # The server joins it from `when` and `then`.
    is_reworded = any(changes[name] != current[name] for name in changes.keys() & TEXT_FIELDS)
    if not (is_the_projects(current) and (is_reworded or "paths" in changes)):
        return changes
    chosen = chosen_paths(current["paths"], text_of(current))
    kept = [
        each for each in current["paths"] if each in chosen or is_named_in(text_of(edited), each)
    ]
    [recorded] = with_checkout(root, [edited | {"paths": changes.get("paths", kept)}])
    checkout = recorded["checkout"]
    if is_reworded:
        # Paths that are given replace the whole list, so they can take a named file out.
        return {"paths": recorded["paths"]} | changes | {"checkout": checkout}
    # The words were not learned on this branch.
    return changes | {"checkout": checkout and checkout | {"branch": "", "clone": ""}}


def with_checkout(root: Path, memories: Sequence[Json]) -> list[Json]:
    """Each write's body with its `checkout`, and with the files that it names in `paths`."""
    refs = read_refs(root)
    mentions = [file_mentions(text_of(memory)) for memory in memories]
    index = FileIndex(root, visible_files(root) if refs and any(mentions) else [])
    named = [_existing(root, map(index.resolve, each)) for each in mentions]
    # Ignored files are attached too, but not recorded: no other checkout has them.
    bodies = [
        _with_paths(memory, [*found, *_existing(root, each)])
        for memory, found, each in zip(memories, named, mentions, strict=True)
    ]
    if refs is None:
        return bodies
    position = _position(refs)
    # Most checkouts have stray untracked files, so only a cited one counts as the branch's work.
    is_fresh_branch = refs.current and _may_be_unmerged(refs) and not position.branch
    untracked = set(untracked_files(root) if is_fresh_branch else ())
    names = _cited_names(root, memories, named)
    for body, memory, found, defined in zip(bodies, memories, named, names, strict=True):
        files = list(dict.fromkeys([*found, *_targets_of(root, memory.get("paths", ()))]))
        checkout = replace(position, files=files[:MAX_FILES], names=defined)
        is_new_work = not untracked.isdisjoint(chain(files, *defined.values()))
        body["checkout"] = (_on_branch(refs, checkout) if is_new_work else checkout).to_json()
    return bodies


def unmatched_paths(root: Path, paths: Iterable[str]) -> dict[str, str | None]:
    """The paths that match no file of the checkout, each with the file that it may have meant."""
    unsure = [path for path in paths if path and not os.path.lexists(f"{root}/{path}")]
    if not (files := visible_files(root) if unsure else []):
        return {}
    index = FileIndex(root, files)
    unmatched = (path for path in unsure if not any(matches(path, file) for file in files))
    return {path: index.resolve(path.removeprefix("./")) for path in unmatched}


def current_checkout(root: Path) -> Json | None:
    """The commit and branch alone, for a write that cites nothing."""
    refs = read_refs(root)
    return _position(refs).to_json() if refs else None


def _cited_names(
    root: Path, memories: Sequence[Json], files: list[list[str]]
) -> list[dict[str, list[str]]]:
    mentions = [name_mentions(*each) for each in zip(map(text_of, memories), files, strict=True)]
    wanted = set(chain.from_iterable(mentions))
    seconds = min(SECONDS_PER_MEMORY * len(memories), MAX_SECONDS)
    located = locate_names(root, wanted, seconds) if wanted else {}
    located = {name: found for name, found in located.items() if all(map(_is_storable, found))}
    kept = ([name for name in each if name in located][:MAX_NAMES] for each in mentions)
    return [{name: located[name] for name in each} for each in kept]


def _targets_of(root: Path, paths: Sequence[str]) -> list[str]:
    """The files and folders that these globs name, so that they can follow a rename."""
    folders = filter(_is_storable, filter(None, map(folder_of, paths)))
    files = _existing(root, (path.removeprefix("./") for path in paths))
    return files + [each for each in folders if os.path.isdir(root / each)]  # noqa: PTH112


def _is_storable(path: str) -> bool:
    """Whether the server would store it unchanged, as a path inside the repository."""
    is_inside = not path.startswith("~/") and {"", ".", ".."}.isdisjoint(
        path.removesuffix("/").split("/")
    )
    return is_inside and len(path) <= PATH_LENGTH and path.isprintable() and one_line(path) == path


def _existing(root: Path, paths: Iterable[str | None]) -> list[str]:
    candidates = (path for path in dict.fromkeys(paths) if path and _is_storable(path))
    # Unlike `Path.is_file`, this accepts a name that is too long for the file system.
    return [path for path in candidates if os.path.isfile(f"{root}/{path}")]  # noqa: PTH113


def _with_paths(memory: Json, named: list[str]) -> Json:
    given = list(memory.get("paths", ()))
    room = max(MAX_PATHS - len(given), 0)
    added = [path for path in dict.fromkeys(named) if path not in given][:room]
    return memory | {"paths": given + added} if added else dict(memory)


def _position(refs: Refs) -> Checkout:
    is_on_default = refs.current in refs.default_names
    # On a default branch, commits that are not pushed yet may still be rebased.
    shared = [each for each in refs.defaults if each.is_remote or not is_on_default]
    base = refs.merge_base(shared)
    checkout = Checkout(refs.head, base="" if base == refs.head else base)
    if not _may_be_unmerged(refs):
        return checkout
    # A branch with no commit and no change yet knows nothing that the default branch does not.
    if checkout.base or (refs.current and git(refs.root, "status", "--porcelain", "-uno")):
        return _on_branch(refs, checkout)
    return checkout


def _may_be_unmerged(refs: Refs) -> bool:
    return bool(refs.defaults) and refs.current not in refs.default_names


def _on_branch(refs: Refs, checkout: Checkout) -> Checkout:
    branch = refs.current or f"{DETACHED}{refs.head[:7]}"
    return replace(checkout, branch=one_line(branch)[:PATH_LENGTH], clone=refs.clone)
