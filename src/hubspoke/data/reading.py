"""Opens the user's files, and turns what is wrong with one into a message that names it."""

import csv
import gzip
import json
import pickle
import tomllib
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath
from typing import Any, TypeVar

from polars.exceptions import PolarsError
from safetensors import SafetensorError

from hubspoke.data.limits import MOST_BYTES
from hubspoke.errors import InputError
from hubspoke.litter import is_litter

Key = TypeVar("Key")
Value = TypeVar("Value")
WORKBOOKS = ".xlsx", ".xlsm", ".xls", ".ods"
_LONGEST_LINE = 10**7
_UNREADABLE = (
    OSError,
    EOFError,
    zlib.error,
    pickle.UnpicklingError,
    csv.Error,
    PolarsError,
    SafetensorError,
)


@contextmanager
def reading(path: Path, kind: str, *, limit: int | None = MOST_BYTES) -> Iterator[None]:
    """Wraps the reading of `path`, which should be `kind`, such as "a COCO captions file".

    `limit` is in bytes, and does not hold for Parquet, which is read a few rows at a time.
    """
    try:
        if limit and (size := path.stat().st_size) > limit and path.suffix.lower() != ".parquet":
            raise InputError(
                f"{path} has {size / 1e9:,.1f} GB, and the limit for {kind} is {limit / 1e9:g} GB. "
                "Check that it is the right file, or split it."
            )
        yield
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Correct the path to {kind}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} {_not_text(path)}") from None
    except json.JSONDecodeError as error:
        if error.doc.lstrip().startswith("<"):
            raise InputError(f"{path} is a web page, not {kind}. Download it again.") from None
        if error.msg == "Extra data":
            raise InputError(f"{path} is JSON Lines, and {kind} is one JSON object.") from None
        raise InputError(f"{path} is not valid JSON: {error}. Mend it or fetch it again.") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to be {kind}. Check the file.") from None
    except MemoryError:
        raise InputError(f"{path} does not fit in memory. Check that this is {kind}.") from None
    except KeyError as error:
        raise InputError(f"{path}: found no {error}. Check that this is {kind}.") from None
    except _UNREADABLE as error:
        raise InputError(f"{path} cannot be read: {error}. Check that this is {kind}.") from None
    except (TypeError, ValueError, AttributeError, IndexError, OverflowError) as error:
        raise InputError(f"{path} is not laid out as {kind}: {error}.") from None


def _not_text(path: Path) -> str:
    """Why a file does not read as text, and the mend."""
    start = b""
    with suppress(OSError), path.open("rb") as file:
        start = file.read(2)
    if path.suffix.lower() in WORKBOOKS:
        return "is a workbook. Save its sheet as CSV, in UTF-8."
    if start in (b"\x1f\x8b", b"PK") and not path.name.lower().endswith(".jsonl.gz"):
        return "is compressed. Unpack it, and name the file inside."
    return "is not UTF-8 text. Save it as UTF-8."


def read_toml(path: Path) -> dict[str, Any]:
    with reading(path, "a study file in TOML"):
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))


def is_in_litter(name: str) -> bool:
    """Whether a relative path names litter, or passes through a folder that is litter."""
    return any(is_litter(PurePath(part)) for part in name.split("/"))


def by_unique(kind: str, pairs: Iterable[tuple[Key, Value]]) -> dict[Key, Value]:
    """As `dict`, but a key that comes again with another value is an error."""
    found: dict[Key, Value] = {}
    for key, value in pairs:
        if (earlier := found.setdefault(key, value)) is not value and earlier != value:
            raise ValueError(f"the {kind} {key} is given to both {earlier!s:.80} and {value!s:.80}")
    return found


def load_json(path: Path) -> Any:
    """A JSON file's content, without COCO's polygons, which are most of its size."""
    return json.loads(path.read_bytes(), object_pairs_hook=_without_polygons)


def json_lines(path: Path) -> Iterator[tuple[int, Any]]:
    """The number and content of each line that has any, from a plain or a gzipped file."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rt", encoding="utf-8-sig") as file:
        total = 0
        for number, line in enumerate(iter(lambda: file.readline(_LONGEST_LINE), ""), 1):
            total += len(line)
            if len(line) == _LONGEST_LINE or total > MOST_BYTES:
                raise InputError(
                    f"{path}, line {number}: past the limit of {_LONGEST_LINE:,} characters in a "
                    f"line, or {MOST_BYTES:,} in all. Check that this is JSON Lines."
                )
            if line.lstrip().startswith("<"):
                raise InputError(f"{path} is a web page, not JSON Lines. Download it again.")
            try:
                if line.strip():
                    yield number, json.loads(line)
            except json.JSONDecodeError as error:
                raise InputError(
                    f"{path}, line {number}: not valid JSON ({error.msg}). Mend it."
                ) from None


def _without_polygons(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(record := dict(pairs)) < len(pairs):
        by_unique("key", pairs)
    record.pop("segmentation", None)
    return record
