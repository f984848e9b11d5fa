"""One row of a benchmark's table, with a clear error for each cell that cannot be used."""

import math
import os
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from PIL import Image

from hubspoke.data.images.decoding import Embedded, to_rgb
from hubspoke.data.images.in_base64 import from_base64, is_base64
from hubspoke.data.images.names import photo_key
from hubspoke.data.images.photo import Photo, PhotoBytes, Pixels, view_of
from hubspoke.data.sets.parquet import ClassName
from hubspoke.data.sets.stowed import Stowed
from hubspoke.data.sets.values import (
    caption_fault,
    fault_of,
    is_empty,
    is_empty_caption,
    is_error,
    listed,
)
from hubspoke.data.splits import known_split
from hubspoke.errors import InputError

if TYPE_CHECKING:
    from hubspoke.data.sets.source import SetFile

Given = Path | Photo
"""A photo that need not be searched for."""
_Check = Callable[[object], str | None]
"""Gives a cell's fault, if it has one."""
_IS_TRUE = dict.fromkeys(
    ("1", "1.0", "true", "yes", "original", "positive", "correct", "match"), True
)
_IS_TRUE |= dict.fromkeys(
    ("0", "0.0", "false", "no", "foil", "negative", "incorrect", "mismatch"), False
)
WHOLE_NUMBER = re.compile(r"\s*(\d+)(?:\.0)?\s*")
"""pandas writes the id 7 as 7.0, in a column that once had an empty cell."""


@dataclass(slots=True)
class Cells:
    place: str
    number: int
    """Counted from 1."""
    cells: dict[str, Any]
    """By the names of their columns, in lower case."""
    source: "SetFile"

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.place}: {cause}")

    def has(self, column: str) -> bool:
        """Whether the cell is not empty."""
        return not is_empty(self.cells.get(column))

    def has_caption(self, column: str) -> bool:
        """As `has`, for a caption, in which a text such as "nan" stands for an empty cell."""
        return not is_empty_caption(self.cells.get(column))

    def optional(self, *columns: str) -> str | None:
        """The first of these cells that is not empty, trimmed, with its accents in one form."""
        column = next(filter(self.has, columns), None)
        if column is None:
            return None
        if is_error(self.cells[column]):
            raise self.error(f"{column} {fault_of(self.cells[column])}")
        return unicodedata.normalize("NFC", str(self.cells[column]).strip())

    def id(self, *columns: str) -> str:
        """The item's id in the first of these columns that has one, or else the row's number."""
        return self.optional(*columns) or str(self.number)

    def name(self, column: str) -> str:
        """The cell as the name of a file. In a column of whole numbers, 7.0 is 7."""
        return self._as_name(column, self.cells.get(column))

    def _as_name(self, column: str, cell: object) -> str:
        text = self._as_text(column, cell)
        whole = WHOLE_NUMBER.fullmatch(text)
        return whole[1] if whole and self.source.has_whole_numbers(column) else text

    def split(self) -> str | None:
        """The row's split, or None if the cell names none: a benchmark may use it otherwise."""
        return known_split(self.optional("split") or "")

    def text(self, column: str) -> str:
        """The cell as it is written."""
        return self._as_text(column, self.cells.get(column))

    def texts(self, column: str) -> list[str]:
        """The texts of a list, which may be printed. A cell with one text gives that."""
        return self._as_texts(column, fault_of)

    def caption(self, column: str) -> str:
        """As `text`, for a caption, a foil or a question."""
        return self._as_text(column, self.cells.get(column), caption_fault)

    def captions(self, column: str) -> list[str]:
        """As `texts`, for captions or foils."""
        return self._as_texts(column, caption_fault)

    def is_label(self, column: str) -> bool:
        return str(self.cells.get(column)).strip().lower() in _IS_TRUE

    def is_true(self, column: str) -> bool:
        text = self.text(column)
        if self.is_label(column):
            return _IS_TRUE[text.strip().lower()]
        if isinstance(cell := self.cells[column], ClassName):
            raise self.error(
                f"{column} has the classes {', '.join(cell.classes)}, and their names do not say "
                'which is true. Name that of a true caption or the answer yes "true", and the '
                'other "false".'
            )
        raise self.error(
            f'"{text}" is no label. Write 1 for a true caption or the answer yes, and 0 for a '
            "foil or no."
        )

    def crop(self, left: str, top: str, width: str, height: str) -> str | None:
        """The view that these four columns give, in pixels. None if all four cells are empty."""
        cells = [self.optional(column) for column in (left, top, width, height)]
        if not any(cells):
            return None
        try:
            numbers = [float(cell or "nan") for cell in cells]
            if not all(map(math.isfinite, numbers)):
                raise ValueError("a cell is empty")
            if max(numbers) <= 1:
                raise ValueError("these look like fractions")
            return view_of(*numbers)
        except ValueError as error:
            raise self.error(
                f"{left}, {top}, {width} and {height} must give a crop in pixels, but {error}."
            ) from None

    def photo(self, column: str, *, suffix: str = "") -> str:
        """The name of the photo that the cell holds or names. A bare name gets `suffix`."""
        return self._photo(column, self.cells.get(column), suffix)

    def photos(self, column: str) -> list[str]:
        """As `photo`, for a cell that may hold a list of them."""
        cell = self.source.embedded_for(column, self.cells.get(column))
        try:
            elements = listed(cell) or [cell]
        except ValueError as error:
            raise self.error(f"{column} {error}") from None
        return [self._photo(column, element) for element in elements]

    def _photo(self, column: str, cell: Any, suffix: str = "") -> str:
        cell, name = self.source.embedded_for(column, cell), ""
        if is_base64(cell):
            try:
                cell = from_base64(cell)
            except ValueError:
                raise self.error(
                    f"{column} is not whole base64. A spreadsheet cuts long cells: use the file "
                    "as it was published."
                ) from None
        if isinstance(cell, dict) and "bytes" in cell:  # As Hugging Face stores an image.
            name = cell.get("path") or ""
            cell = cell["bytes"] or name
        if isinstance(cell, Stowed | bytes | Image.Image):
            return self._hold(column, cell, name)
        if isinstance(cell, os.PathLike) or cell is name:
            text = self._as_text(column, os.fspath(cell))
        else:
            text = self._as_name(column, cell)
        if path := self.source.file_named(text):
            self.source.given[path.as_posix()] = path
            return path.as_posix()
        return photo_key(text if PurePosixPath(text).suffix else text.strip() + suffix)

    def _hold(self, column: str, cell: Stowed | bytes | Image.Image, name: str) -> str:
        photo: Photo
        if isinstance(cell, Stowed):
            photo = cell
        elif isinstance(cell, bytes):
            photo = PhotoBytes(Embedded(cell, f"{column} of {self.place}"))
        else:
            try:
                photo, name = Pixels(to_rgb(cell)), str(getattr(cell, "filename", ""))
            except (OSError, ValueError) as error:
                raise self.error(f"{column} is not a readable photo ({error}).") from None
        # Its digest keeps apart two photos of one name, and the name is for `--trained-on`.
        name = PurePosixPath(photo.digest[:16], PurePosixPath(photo_key(name)).name).as_posix()
        self.source.given.setdefault(name, photo)
        return name

    def _as_text(self, column: str, cell: object, check: _Check = fault_of) -> str:
        if fault := check(cell):
            raise self.error(f"{column} {fault}")
        return str(cell)

    def _as_texts(self, column: str, check: _Check) -> list[str]:
        cell = self.cells.get(column)
        try:
            elements = listed(cell)
        except ValueError as error:
            raise self.error(f"{column} {error}") from None
        if elements is None:
            return [self._as_text(column, cell, check)]
        if not elements:
            raise self.error(f"{column} is an empty list. Fill it in or remove the row.")
        return [self._as_text(f"a text in the list {column}", text, check) for text in elements]
