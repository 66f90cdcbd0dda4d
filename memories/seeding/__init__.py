"""Keeping memories in step with the instruction files of a repository."""
