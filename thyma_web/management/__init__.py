"""Thyma's Django management commands."""
