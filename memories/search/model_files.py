"""Where an embedding model's files are, and how they get there."""

import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from django.conf import settings

from thyma.shared.home import cache_dir

TOKENIZER = "tokenizer.json"
# In order of preference.
NETWORKS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")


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

    folder = folder_of(name)
    folder.parent.mkdir(parents=True, exist_ok=True)
    # Fail fast: a download would spend half a minute retrying an unreachable hub.
    get_hf_file_metadata(hf_hub_url(name, TOKENIZER))
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".partial-") as partial:
        tokenizer = hf_hub_download(name, TOKENIZER, local_dir=partial)
        network = _download_network(name, partial)
        folder.mkdir(exist_ok=True)
        # Each move is atomic and `find` needs both files, so nobody sees half a model.
        shutil.move(network, folder / Path(network).name)
        shutil.move(tokenizer, folder / TOKENIZER)


def _download_network(name: str, partial: str) -> str:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import RemoteEntryNotFoundError

    for network in NETWORKS:
        try:
            return hf_hub_download(name, network, local_dir=partial)
        except RemoteEntryNotFoundError:
            continue
    raise ModelUnavailable(f"{name} has no ONNX file: looked for {', '.join(NETWORKS)}")
