"""The commands that make no run: compare, embed and cache."""
