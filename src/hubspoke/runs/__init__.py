"""The run folder: its format, its lock, and its result rows."""
