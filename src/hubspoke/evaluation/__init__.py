"""What both jobs do with their models and benchmarks. Start with `evaluate.py`."""
