"""The formats of benchmark files, a module each. `catalogue.py` lists them."""
