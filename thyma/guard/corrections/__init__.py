"""Detecting a user's corrections in prompts."""
