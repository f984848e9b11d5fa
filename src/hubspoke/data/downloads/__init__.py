"""Fetches and verifies official data sets."""
