"""Opens the user's files, and turns what is wrong with one into a message that names it."""

import csv
import gzip
import io
import json
import pickle
import tomllib
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from polars.exceptions import PolarsError
from safetensors import SafetensorError

from hubspoke.errors import InputError

MOST_BYTES = 4 * 10**9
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
    """Wraps the reading of `path`, which should be `kind`, such as "a COCO captions file"."""
    try:
        if limit and (size := path.stat().st_size) > limit:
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


def load_json(path: Path) -> Any:
    """A JSON file's content, without COCO's polygons, which are most of its size."""
    return json.loads(path.read_bytes(), object_hook=_without_polygons)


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


def _without_polygons(record: dict[str, Any]) -> dict[str, Any]:
    record.pop("segmentation", None)
    return record


def load_table(path: Path, required: Sequence[str]) -> list[tuple[int, dict[str, str]]]:
    """The line number and cells of each row under the header that names the required columns.

    The separator is the one that yields that header. Lines above it and empty rows are skipped.
    """
    if (rows := find_table(path, lambda names: set(required) <= names)) is None:
        raise InputError(f"{path} needs a header row with the columns {', '.join(required)}.")
    return rows


def find_table(
    path: Path, is_header: Callable[[set[str]], bool]
) -> list[tuple[int, dict[str, str]]] | None:
    """As `load_table`, under the first line whose cells, in lower case, make a header."""
    text = path.read_text(encoding="utf-8-sig")
    for separator in ",;\t":
        reader = csv.reader(io.StringIO(text), delimiter=separator)
        for cells in reader:
            if is_header({cell.strip().lower() for cell in cells}):
                return _rows(path, cells, text, separator, header_line=reader.line_num)
    return None


def _rows(
    path: Path, titles: list[str], text: str, separator: str, *, header_line: int
) -> list[tuple[int, dict[str, str]]]:
    header = [title.strip().lower() for title in titles]
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise InputError(f'{path} has two columns named "{twice[0]}". Rename or remove one.')
    body = text.split("\n", header_line)[header_line:]
    # A space after the separator belongs to a caption, unless the header is typed that way too.
    spaced = all(title.startswith(" ") for title in titles[1:])
    # Strict, or an unclosed quote would swallow the rows after it.
    reader = csv.reader(
        io.StringIO("".join(body)), delimiter=separator, skipinitialspace=spaced, strict=True
    )
    rows = []
    line = header_line + 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells[len(header) :]):
                raise InputError(
                    f"{path}, line {line}: more cells than the header has. "
                    f"Put quotes round a text that holds {separator!r}."
                )
            if any(cell.strip() for cell in cells):
                padded = cells + [""] * len(header)
                rows.append((line, dict(zip(header, padded, strict=False))))
            line = header_line + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: {error}. A quoted cell must end with a quote, "
            "and a quote inside it must be doubled."
        ) from None
    return rows
