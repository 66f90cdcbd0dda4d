import socket

import pytest

from tests.support.services import self_removing_folder
from tests.thyma.stack.homes import Home


@pytest.fixture
def home(tmp_path):
    home = Home(tmp_path / "home")
    yield home
    if (home.path / "stack").is_dir():
        home.run("down", expect=None)


@pytest.fixture
def taken_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]


@pytest.fixture
def public_folder():
    """One that root's Postgres can reach, so that the system's programs are not used instead."""
    with self_removing_folder() as (folder, _):
        folder.chmod(0o755)
        yield folder
