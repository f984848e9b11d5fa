"""Whole jobs: their settings, and their stages in order."""
