"""The largest inputs that are taken. Each fits in 16 GB, as benchmarks/growth.py measures."""

from collections.abc import Sequence
from pathlib import Path

from hubspoke.errors import InputError

MOST_BYTES = 1_200_000_000
"""Of a file that is read whole. Parquet is not."""
MOST_ROWS = 1_000_000
"""Of a table, or of all its shards."""
MOST_CAPTIONS = 1_000_000
"""Of all the sets that one audit scores. A pair has two, and four options in four orders 16."""


def check_bytes(shards: Sequence[Path]) -> None:
    if (size := sum(path.stat().st_size for path in shards)) > MOST_BYTES:
        raise InputError(
            f"{shards[0]} is a table of {size / 1e9:,.1f} GB, and the limit is "
            f"{MOST_BYTES / 1e9:g} GB. Save a part of it, and name that."
        )


def check_rows(count: int, table: object) -> None:
    if count > MOST_ROWS:
        raise InputError(
            f"{table} has more than {MOST_ROWS:,} rows, which is the limit. Save a part of it, "
            "and name that."
        )


def check_captions(count: int) -> None:
    if count > MOST_CAPTIONS:
        raise InputError(
            f"The sets have {count:,} captions to score, and the limit is {MOST_CAPTIONS:,}. "
            "Pass --limit, or audit fewer sets at a time."
        )
