"""Reads CSV and TSV as people save them, and refuses a row whose cells have moved."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from hubspoke.data.images.in_base64 import has_base64
from hubspoke.data.images.names import SUFFIXES
from hubspoke.data.limits import check_rows
from hubspoke.errors import InputError

FORMULA = r"('*[=+\-@\t\r])"
"""What a spreadsheet would take for a formula, also behind the quotes that we put before one."""
_FORMULA = re.compile(FORMULA)
_MOST_OF_A_TEXT, _MOST_OF_A_PHOTO = 2**17, 10**8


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
    for separator in ",;\t":
        # With the wrong separator, a whole line is one cell, and may be too long for one.
        with path.open(encoding="utf-8-sig") as file, suppress(csv.Error):
            reader = csv.reader(file, delimiter=separator)
            for cells in reader:
                if is_header({cell.strip().lower() for cell in cells}):
                    return _rows(path, cells, file, separator, header_line=reader.line_num)
    return None


def _rows(
    path: Path, titles: list[str], body: Iterable[str], separator: str, *, header_line: int
) -> list[tuple[int, dict[str, str]]]:
    header = [title.strip().lower() for title in titles]
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise InputError(f'{path} has two columns named "{twice[0]}". Rename or remove one.')
    # A space after the separator belongs to a caption, unless the header is typed that way too.
    spaced = all(title.startswith(" ") for title in titles[1:])
    # Strict, or an unclosed quote would swallow the rows after it.
    reader = csv.reader(body, delimiter=separator, skipinitialspace=spaced, strict=True)
    rows = []
    line = header_line + 1
    usual_limit = csv.field_size_limit(_MOST_OF_A_PHOTO)
    try:
        for cells in reader:
            if any(len(cell) > _MOST_OF_A_TEXT and not has_base64(cell) for cell in cells):
                raise csv.Error("field limit")
            # Files that were joined end to end repeat their header.
            if any(cell.strip() for cell in cells) and not _is_header_again(cells, header):
                rows.append((line, cells))
                check_rows(len(rows), path)
            line = header_line + reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error) and header_line + reader.line_num == line:
            raise InputError(
                f"{path}, line {line}: a cell has more than {_MOST_OF_A_TEXT:,} characters, which "
                f"is the limit in CSV, or {_MOST_OF_A_PHOTO:,} for a photo in base64. Shorten it, "
                "or save the table as JSON Lines or Parquet."
            ) from None
        raise InputError(
            f"{path}, line {line}: {error}. A quoted cell must end with a quote, "
            "and a quote inside it must be doubled."
        ) from None
    finally:
        csv.field_size_limit(usual_limit)
    _require_aligned(path, rows, len(header), separator)
    return [
        (line, dict(zip(header, [*map(_unescaped, cells), *[""] * len(header)], strict=False)))
        for line, cells in rows
    ]


def _is_header_again(cells: list[str], header: list[str]) -> bool:
    return len(header) > 1 and [cell.strip("\ufeff ").lower() for cell in cells] == header


def _require_aligned(
    path: Path, rows: list[tuple[int, list[str]]], columns: int, separator: str
) -> None:
    """Refuses a row if a stray separator shifted its cells, or a stray quote took later rows."""
    # Some programs end every line with a separator, and some leave off the empty cells at its end.
    widths = Counter(len(cells) for _, cells in rows)
    usual = max(widths, key=lambda width: (widths[width], -width), default=0)
    for line, cells in rows:
        if len(cells) > columns:
            is_padded = len(cells) == usual and widths[usual] > 1 and not _has_cut_text(cells)
            is_shifted = not is_padded or any(cell.strip() for cell in cells[columns:])
        else:
            is_shifted = len(cells) > usual and _has_cut_text(cells)
        if is_shifted:
            raise InputError(
                f"{path}, line {line}: more cells than the header or the other rows have. "
                f"Put quotes round a text that holds {separator!r}."
            )
        for cell in cells:
            if "\n" in cell and _holds_rows(cell, columns, separator):
                raise InputError(
                    f"{path}, line {line}: a quote opens a cell that runs on over the next rows. "
                    "Double that quote, and put quotes round its text."
                )


def _has_cut_text(cells: list[str]) -> bool:
    """Whether only some cells start with a space, as the rest of a text does after a comma."""
    return len({cell.startswith(" ") for cell in cells[1:] if cell.strip()}) > 1


def _holds_rows(cell: str, columns: int, separator: str) -> bool:
    """Whether a cell's later line has several cells, and tabs between them or a photo's name."""
    for line in cell.split("\n")[1:]:
        parts = [part.strip().lower() for part in line.split(separator) if part.strip()]
        has_photo = any(part.endswith(SUFFIXES) for part in parts)
        if len(parts) <= columns and (has_photo or (separator == "\t" and len(parts) > 1)):
            return True
    return False


def _unescaped(cell: str) -> str:
    """Takes off the quote that a run's tables put before a text that looks like a formula."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
