"""The examples of docs/python.md, and its two ways to install."""

import re
import subprocess
import sys
import venv

import pytest
from langchain_core.language_models import ParrotFakeChatModel

from tests.conftest import ROOT
from tests.scripted import PydanticModel, openai_model

CREDIT = "Prefers refunds as store credit"
PAGE = (ROOT / "docs/python.md").read_text()
FIRST, OPENAI, PYDANTIC, LANGGRAPH = re.findall(r"^```python\n(.*?)^```", PAGE, flags=re.S | re.M)
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]


def test_the_agent_examples_are_briefed_with_what_the_first_one_saved():
    exec(FIRST, {})
    exec(OPENAI, {"model": (openai := openai_model())})
    assert CREDIT in openai.last_call.system_instructions
    exec(PYDANTIC, {"model": (pydantic := PydanticModel())})
    assert CREDIT in pydantic.seen.instructions


def test_the_langgraph_example():
    class RepeatsThePrompt(ParrotFakeChatModel):
        def _generate(self, messages, *arguments, **options):
            return super()._generate(messages[:1])

    exec(LANGGRAPH, names := {"model": RepeatsThePrompt()})
    assert names["result"]["messages"][-1].text == CREDIT


def from_a_wheel(folder):
    subprocess.run([*PIP, "wheel", "--no-deps", "--wheel-dir", folder, ROOT / "sdk"], check=True)
    return next(folder.glob("*.whl"))


def from_git(folder):
    return f"git+{ROOT.as_uri()}#subdirectory=sdk"


@pytest.mark.parametrize("source", [from_a_wheel, from_git])
def test_it_installs_by_itself(source, tmp_path):
    venv.create(tmp_path / "venv", symlinks=True)
    python = tmp_path / "venv/bin/python"
    pinned = ["--no-compile", "--constraint", ROOT / "sdk/constraints.txt"]
    subprocess.run([*PIP, "--python", python, "install", *pinned, source(tmp_path)], check=True)

    assert CREDIT in subprocess.check_output([python, "-I", "-c", FIRST], text=True)
    [packages] = tmp_path.glob("venv/lib/*/site-packages")
    assert (packages / "thyma_client/py.typed").exists()
    installed = {path.name.partition("-")[0] for path in packages.glob("*.dist-info")}
    assert installed.isdisjoint({"django", "thyma", "onnxruntime", "numpy", "openai", "langgraph"})
