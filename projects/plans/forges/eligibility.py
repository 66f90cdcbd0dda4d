"""Whether a repository is eligible: public, with a committed file that names the project."""

import asyncio
import tomllib
from typing import Any
from urllib.parse import quote

from django.conf import settings

from projects.plans.forges.addresses import Forge, Repository
from projects.plans.forges.http import ForgeUnavailable, Reply, fetch, new_client
from thyma.shared.text.decoding import decode_text

PROJECT_FILE = ".thyma/project.toml"
DEADLINE_SECONDS = 10
_GITHUB_VERSION = {"X-GitHub-Api-Version": "2022-11-28"}


def eligibility_problem(repository: Repository, project_id: str) -> str:
    """Why the repository is not eligible, or "". Raises `ForgeUnavailable` if it cannot tell."""
    if repository.forge is None:
        raise ForgeUnavailable("its host is not on this server's list of forges")
    # One deadline for everything, which a timeout on each read would not give.
    check = asyncio.wait_for(_check(repository, repository.forge, project_id), DEADLINE_SECONDS)
    try:
        return asyncio.run(check)
    except TimeoutError:
        raise ForgeUnavailable(f"it did not answer within {DEADLINE_SECONDS} seconds") from None


async def _check(repository: Repository, forge: Forge, project_id: str) -> str:
    if forge.kind == "github":
        metadata_url = f"{forge.api_url}/repos/{repository.path}"
        file = f"{metadata_url}/contents/{PROJECT_FILE}"
        as_json = _GITHUB_VERSION | {"Accept": "application/vnd.github+json"}
        as_raw = _GITHUB_VERSION | {"Accept": "application/vnd.github.raw+json"}
    else:
        metadata_url = f"{forge.api_url}/projects/{quote(repository.path, safe='')}"
        file = f"{metadata_url}/repository/files/{quote(PROJECT_FILE, safe='')}/raw"
        as_json = as_raw = {}

    async with new_client() as client:
        metadata = await fetch(client, metadata_url, as_json, settings.FORGES)
        if _is_missing(metadata) or not _is_public(metadata.json()):
            return f"{repository.url} is not public, or does not exist."
        committed = await fetch(client, file, as_raw, settings.FORGES)
    if _is_missing(committed):
        return f"{repository.url} has no {PROJECT_FILE} on its default branch."
    try:
        named = _project_named_in(committed)
    except (ValueError, RecursionError):
        return f"{PROJECT_FILE} in {repository.url} is too large, or is not valid TOML."
    if named != project_id:
        return f"{PROJECT_FILE} in {repository.url} does not name this project, {project_id}."
    return ""


def _is_missing(reply: Reply) -> bool:
    """Both forges hide a private repository behind a 404 in JSON. A proxy's 404 is an outage."""
    if reply.status == 404 and "message" not in reply.json():
        raise ForgeUnavailable("its reply was not a valid API response")
    return reply.status == 404


def _is_public(metadata: dict[str, Any]) -> bool:
    if "id" not in metadata:
        raise ForgeUnavailable("its reply was not a valid API response")
    # GitLab may omit both fields for anonymous callers, but then answers only for public projects.
    return not metadata.get("private") and metadata.get("visibility", "public") == "public"


def _project_named_in(file: Reply) -> str | None:
    if file.body.lstrip().lower().startswith((b"<!doctype", b"<html")):
        raise ForgeUnavailable("it sent a web page in place of the file")
    if file.is_too_large:
        raise ValueError("too large")
    named = tomllib.loads(decode_text(file.body)).get("id")
    return named.strip().lower() if isinstance(named, str) else None
