"""Where an embedding model's files are, and how they get there."""

import shutil
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from django.conf import settings

from thyma.shared.home import cache_dir

TOKENIZER = "tokenizer.json"
# In order of preference.
NETWORKS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
# A large network keeps its weights in a second file, with one of these endings.
_WEIGHTS = ("_data", ".data")
# Thresholds are calibrated on this revision, and every host must make the same vectors.
_REVISIONS = {"Xenova/all-MiniLM-L6-v2": "751bff37182d3f1213fa05d7196b954e230abad9"}


class ModelUnavailable(Exception):
    """Its message is one line that names the cause."""

    def __init__(self, problem: str, cause: Exception | None = None) -> None:
        reason = str(cause).strip().partition("\n")[0] or type(cause).__name__
        super().__init__(f"{problem}: {reason}" if cause else problem)


@dataclass(frozen=True)
class ModelFiles:
    name: str
    network: Path
    tokenizer: Path
    size: int

    @property
    def label(self) -> str:
        """Stored with each embedding. The size distinguishes two models put in the same folder."""
        return f"{self.name}@{self.size}"


def configured_name() -> str | None:
    name: str = settings.EMBEDDING_MODEL
    return None if name.lower() == "none" else name


def is_folder(name: str) -> bool:
    return name.startswith(("/", "~", "."))


def folder_of(name: str) -> Path:
    if is_folder(name):
        return Path(name).expanduser()
    return cache_dir() / "models" / quote(name.replace("/", "--"), safe="")


def find(name: str) -> ModelFiles | None:
    folder = folder_of(name)
    for network in NETWORKS:
        try:
            (folder / TOKENIZER).stat()
            size = (folder / network).stat().st_size
        except OSError:
            continue
        return ModelFiles(name, folder / network, folder / TOKENIZER, size)
    return None


def find_configured() -> ModelFiles | None:
    name = configured_name()
    return find(name) if name else None


def find_labelled(label: str) -> ModelFiles | None:
    files = find(label.rpartition("@")[0]) if label else None
    return files if files and files.label == label else None


def fetch(name: str) -> ModelFiles:
    """Download the model unless it is here already. Never call this in a request."""
    if not is_folder(name) and not find(name):
        try:
            _download(name)
        except ModelUnavailable:
            raise
        except Exception as error:  # The hub client leaks its HTTP library's errors.
            raise ModelUnavailable(f"Cannot download {name}", error) from error
    if files := find(name):
        return files
    raise ModelUnavailable(f"{folder_of(name)} must hold {TOKENIZER} and {NETWORKS[-1]}")


def _download(name: str) -> None:
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
    from huggingface_hub.errors import HfHubHTTPError

    folder = folder_of(name)
    folder.parent.mkdir(parents=True, exist_ok=True)
    # This also fails fast: a download would spend half a minute retrying an unreachable hub.
    url = hf_hub_url(name, TOKENIZER, revision=_REVISIONS.get(name))
    revision = get_hf_file_metadata(url).commit_hash

    def first_of(paths: Iterable[str]) -> str | None:
        for path in paths:
            try:
                get_hf_file_metadata(hf_hub_url(name, path, revision=revision))
                return path
            except HfHubHTTPError as error:
                # By status, because a mirror's 404 lacks the hub's header that names the error.
                if error.response.status_code != 404:
                    raise
        return None

    if not (network := first_of(NETWORKS)):
        raise ModelUnavailable(f"{name} has no ONNX file: looked for {', '.join(NETWORKS)}")
    weights = first_of(network + ending for ending in _WEIGHTS)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".partial-") as partial:
        downloaded = [
            Path(hf_hub_download(name, path, revision=revision, local_dir=partial))
            for path in filter(None, [weights, network, TOKENIZER])
        ]
        folder.mkdir(exist_ok=True)
        # Each move is atomic and `find` needs the last file, so nobody sees half a model.
        for file in downloaded:
            shutil.move(file, folder / file.name)
