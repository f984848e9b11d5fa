"""Joins the shards of a table, such as Hugging Face's `test-00000-of-00003.parquet`."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from hubspoke.errors import InputError

_SHARD = re.compile(r"(.+)-(\d{3,})-of-(\d{3,})(?:-\w+)?\.(parquet|jsonl|ndjson|csv|tsv)")


class Joined(NamedTuple):
    stem: str
    paths: list[Path]
    warnings: list[str]


def join_shards(files: Sequence[Path], *, named: Collection[Path]) -> list[Joined]:
    """Each table's stem and files. Only shards that were `named` may be a part of their table.

    Raises:
        InputError: a folder lacks a shard, or the shards are of two versions of a table.
    """
    tables: dict[object, dict[Path, re.Match[str] | None]] = {}
    for number, path in enumerate(files):
        shard = _SHARD.fullmatch(path.name)
        tables.setdefault((path.parent, shard[1], shard[4]) if shard else number, {})[path] = shard
    joined = []
    for paths in tables.values():
        shards = {path: shard for path, shard in sorted(paths.items()) if shard}
        first = next(iter(paths))
        stem = shards[first][1] if len(shards) > 1 else first.stem
        warnings = _check(shards, is_named=set(shards) <= set(named)) if shards else []
        joined.append(Joined(stem, sorted(paths), warnings))
    return joined


def _check(shards: dict[Path, re.Match[str]], *, is_named: bool) -> list[str]:
    (first, shard), *_ = shards.items()
    total, by_number = int(shard[3]), dict[int, Path]()
    for path, other in shards.items():
        earlier = by_number.setdefault(int(other[2]), path)
        if earlier != path or int(other[3]) != total:
            raise InputError(
                f"{first if earlier == path else earlier} and {path.name} are shards of two "
                "versions of one table. Remove those of the older version."
            )
    if len(shards) >= total:
        return []
    start = int(total in by_number)  # Some programs count from 1.
    lacking = next(n for n in range(start, total + start) if n not in by_number)
    if is_named:
        return [f"Only {len(shards)} of the {total} shards of {shard[1]} were named and read."]
    raise InputError(
        f"{first.parent} has {len(shards)} of the {total} shards of {shard[1]}, and lacks "
        f"{shard[1]}-{lacking:0{len(shard[2])}}-of-{shard[3]}. Download the rest, or name the "
        "shards themselves to score only those."
    )
