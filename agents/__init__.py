"""Agents, their work sessions, and the reports on their memory files."""
