"""Thyma on an agent's machine: the CLI, its HTTP client and the local stack."""

__version__ = "0.2.0"
