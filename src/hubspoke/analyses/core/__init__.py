"""What every analysis is built from. Start with `analysis.py`."""
