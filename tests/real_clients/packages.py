"""The pinned clients, installed from npm into Thyma's cache."""

import hashlib
import platform
import subprocess
import sys

from thyma.shared.home import cache_dir

PINNED = (
    "@anthropic-ai/claude-code@2.1.358",
    "@openai/codex@0.177.3",
    "@github/copilot@1.0.102",
    "@google/gemini-cli@0.72.0",
    "opencode-ai@1.19.5",
)
FOLDER = cache_dir() / "test-clients" / hashlib.sha256(str(PINNED).encode()).hexdigest()[:12]
MODULES = FOLDER / "node_modules"


def ensure_installed():
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        sys.exit("The real-client suite runs on x86-64 Linux only.")
    if (FOLDER / "complete").exists():
        return
    print(f"Installing five coding tools (1.4 GB) into {FOLDER}.", flush=True)
    FOLDER.mkdir(parents=True, exist_ok=True)
    options = ["--ignore-scripts", "--no-package-lock", "--no-audit", "--no-fund"]
    subprocess.run(["npm", "install", "--prefix", FOLDER, *options, *PINNED], check=True)
    (FOLDER / "complete").touch()
