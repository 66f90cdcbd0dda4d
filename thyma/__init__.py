"""The code that runs on an agent's machine: CLI, HTTP client, hooks and local stack."""

__version__ = "0.2.0"
