"""Reads the tasks that a study pre-trains on."""
