"""Vectors to joint vectors: fusions, task heads and saved weights."""
