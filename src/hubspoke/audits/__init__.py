"""An audit: from its arguments to ready-made models and their benchmarks."""
