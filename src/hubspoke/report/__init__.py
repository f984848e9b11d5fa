"""A run's folder to its page and the files of its figures and tables. Reads nothing else."""
