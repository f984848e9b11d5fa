"""A run folder to figures, tables and HTML. Reads nothing else."""
