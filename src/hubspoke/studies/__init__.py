"""A study: from its file to trained hubs and their benchmarks. Start with `study.py`."""
