"""Installs each peer in its own virtual environment, and runs it as a subprocess."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from thyma.shared.home import cache_dir

_CHECKOUT = Path(__file__).parents[2]
_MODEL = "Xenova--all-MiniLM-L6-v2"
_MAX_TOKENS = 192
_NO_TELEMETRY_OR_DOWNLOADS = {
    "MEM0_TELEMETRY": "False",
    "ANONYMIZED_TELEMETRY": "False",
    "HF_HUB_OFFLINE": "1",
    "MCP_MEMORY_ONNX_ALLOW_DOWNLOAD": "0",
}


@dataclass(frozen=True)
class Program:
    name: str
    driver: str
    requirements: tuple[str, ...]

    def install(self, folder: Path) -> bool:
        done = (environment := folder / "environments" / self.name) / "installed"
        if not done.exists() or done.read_text() != repr(self.requirements):
            subprocess.run([_python(), "-m", "venv", "--clear", environment], check=True)
            pip = [str(environment / "bin" / "pip"), "install", "--quiet", *self.requirements]
            if subprocess.run(pip, check=False).returncode:
                return False
            done.write_text(repr(self.requirements))
        return True

    def start(self, folder: Path, *arguments: Path) -> "subprocess.Popen[str]":
        environment = folder / "environments" / self.name
        module = f"benchmarks.peers.drivers.{self.driver}"
        return subprocess.Popen(
            [environment / "bin" / "python", "-m", module, *arguments],
            cwd=_CHECKOUT,
            env={"HOME": str(environment), "TMPDIR": str(environment), "PATH": os.defpath}
            | _NO_TELEMETRY_OR_DOWNLOADS,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )


PEERS = (
    Program("mem0", "of_mem0", ("mem0ai==2.2.1", "fastembed==0.10.0")),
    Program(
        "mcp-memory-service",
        "of_mcp_memory",
        ("mcp-memory-service==12.4.0", "onnxruntime", "tokenizers<1"),
    ),
)
CHART = Program("chart", "chart", ("matplotlib",))


def _python() -> str:
    """Find a Python that can load SQLite extensions, for sqlite-vec. pyenv's builds cannot."""
    probe = "import ensurepip, sqlite3; sqlite3.Connection.enable_load_extension"
    for python in filter(None, (sys.executable, shutil.which("python3", path=os.defpath))):
        if not subprocess.run([python, "-c", probe], capture_output=True, check=False).returncode:
            return python
    return sys.executable


class OpenStore:
    def __init__(self, name: str, process: "subprocess.Popen[str]") -> None:
        self._name, self._process = name, process

    def call(self, *command: Any) -> Any:
        assert self._process.stdout
        print(json.dumps(command), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline() or sys.exit(f"{self._name} stopped."))

    def megabytes(self) -> float:
        return float(psutil.Process(self._process.pid).memory_full_info().pss) / 1e6


@contextmanager
def open_store(peer: Program, folder: Path, store: Path) -> Iterator[OpenStore]:
    store.mkdir(parents=True, exist_ok=True)
    with peer.start(folder, store, _copy_of_model(folder)) as process:
        yield OpenStore(peer.name, process)


def _copy_of_model(folder: Path) -> Path:
    """Copy Thyma's model for the peers, with the same padding and truncation that Thyma uses."""
    source, copy = cache_dir() / "models" / _MODEL, folder / "model"
    if not (copy / "tokenizer.json").exists():
        copy.mkdir(exist_ok=True)
        shutil.copy(source / "model_quantized.onnx", copy / "model.onnx")
        tokenizer = json.loads((source / "tokenizer.json").read_text("utf-8"))
        tokenizer["padding"], tokenizer["truncation"]["max_length"] = None, _MAX_TOKENS
        (copy / "tokenizer.json").write_text(json.dumps(tokenizer), "utf-8")
    return copy
