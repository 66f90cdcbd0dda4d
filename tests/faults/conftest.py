import pytest

from tests import ROOT
from tests.faults.environments import build_wheel
from tests.support.clients import Api
from tests.support.services import self_removing_folder
from tests.thyma.stack.homes import Home


class Stack(Home):
    """A real local stack. These tests are about the store, so it goes without the model."""

    def __init__(self, path):
        super().__init__(path, cwd=path.parent, THYMA_EMBEDDING_MODEL="none")

    def up(self, **environment):
        return self.json("up", "--detach", "--port", "0", **environment)["url"]

    def client(self, url):
        return Api(url, self.json("token", "create")["token"], "default")


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    return build_wheel(ROOT, tmp_path_factory.mktemp("wheel"))


@pytest.fixture
def folder():
    with self_removing_folder() as (path, _):
        path.chmod(0o755)
        yield path


@pytest.fixture
def new_stack(folder):
    stacks = []

    def make(name="home"):
        stacks.append(Stack(folder / name))
        return stacks[-1]

    yield make
    for stack in stacks:
        stack.run("down", expect=None)
