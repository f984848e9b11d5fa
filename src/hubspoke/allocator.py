"""Keeps the C library from returning to the system the memory that each step needs again."""

import numpy as np


def reuse_large_blocks() -> None:
    """Once glibc has freed a block this large, it keeps smaller ones, and pages none in anew.

    See M_MMAP_THRESHOLD in mallopt(3).
    """
    np.empty(31 << 20, np.uint8)
