"""Exporting and importing memories and projects. See docs/import-export.md for the format."""
