import io

import pytest

from tests.support.clients import ok
from thyma.shared.transfer.importing import Importer
from thyma.shared.transfer.reading import FileReader


@pytest.fixture
def bring(settings):
    """Imports over HTTP as the CLI does, without its process."""
    settings.EMBEDDING_MODEL = "none"

    def run(api, content, name="file", *, agent=None, dry_run=False, between=lambda: None):
        def send(body):
            between()
            return ok(api.post("imports", json=body))

        raw = content.encode() if isinstance(content, str) else content
        return Importer(send, agent=agent, dry_run=dry_run).run(FileReader(io.BytesIO(raw), name))

    return run
