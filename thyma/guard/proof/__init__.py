"""Proving, from git and the disk, that a command which matches a rule can lose nothing."""
