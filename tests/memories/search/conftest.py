import shutil

import pytest

from memories.search import model_files

BACKGROUND = [
    "The staging database is restored from a snapshot every night",
    "Refunds above $500 need the finance team's approval",
    "Product photos are resized by a worker before they reach the CDN",
]


@pytest.fixture
def first(api):
    """The text of the best memory for a query, if there is one."""
    return lambda query, **fields: next(
        (memory["text"] for memory in api.recall("ada", query, **fields)), None
    )


@pytest.fixture
def model_copy(database, tmp_path):
    """The default model under another name, which makes it another model to Thyma."""
    files = model_files.find_configured()
    folder = tmp_path / "model"
    folder.mkdir()
    shutil.copy(files.tokenizer, folder)
    (folder / "model.onnx").symlink_to(files.network)
    return folder
