"""A module for each question, with its rows, its verdict and its tables. See `lists.py`."""
