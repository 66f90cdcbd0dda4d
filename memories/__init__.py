"""Memories: their models, visibility rule, journal, reads and writes."""
