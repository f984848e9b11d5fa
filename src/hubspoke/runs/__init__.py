"""The run folder: its format, its lock, its result rows, and the stage cache."""
