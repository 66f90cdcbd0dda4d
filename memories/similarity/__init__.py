"""Detecting duplicates and conflicts between memories."""
