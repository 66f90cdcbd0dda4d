"""Parsing a shell command line into the programs that it would run."""
