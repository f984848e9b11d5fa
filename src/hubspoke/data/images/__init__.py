"""Finds, checks and decodes photos."""
