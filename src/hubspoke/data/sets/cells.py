"""One row of a benchmark's table, with a clear error for each cell that cannot be used."""

import math
import os
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from PIL import Image

from hubspoke.data.decoding import Embedded, to_rgb
from hubspoke.data.photo import Photo, PhotoBytes, Pixels, view_of
from hubspoke.data.photo_names import photo_key
from hubspoke.errors import InputError

if TYPE_CHECKING:
    from hubspoke.data.sets.source import SetFile

Given = Path | Photo
"""A photo that need not be searched for."""
_IS_TRUE = dict.fromkeys(("1", "1.0", "true", "yes", "original"), True)
_IS_TRUE |= dict.fromkeys(("0", "0.0", "false", "no", "foil"), False)
_HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")


def _is_empty(cell: object) -> bool:
    """pandas writes an empty cell as NaN."""
    return cell is None or (isinstance(cell, float) and math.isnan(cell)) or not str(cell).strip()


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

    def optional(self, *columns: str) -> str | None:
        """The first of these cells that is not empty, without spaces around it."""
        cells = (self.cells.get(name) for name in columns)
        return next((str(cell).strip() for cell in cells if not _is_empty(cell)), None)

    def id(self, *columns: str) -> str:
        """Its item's id in the first of these columns that has one, or else its own number."""
        return self.optional(*columns) or str(self.number)

    def text(self, column: str) -> str:
        """The cell as it is written."""
        return self._as_text(column, self.cells.get(column))

    def texts(self, column: str) -> list[str]:
        cell = self.cells.get(column)
        if not isinstance(cell, list | tuple) or not cell:
            raise self.error(f"{column} must be a list of texts.")
        return [self._as_text(column, own) for own in cell]

    def is_label(self, column: str) -> bool:
        return self.text(column).strip().lower() in _IS_TRUE

    def is_true(self, column: str) -> bool:
        if not self.is_label(column):
            raise self.error(
                f'"{self.text(column)}" is no label. Write 1 for a true caption or the answer '
                "yes, and 0 for a foil or no."
            )
        return _IS_TRUE[self.text(column).strip().lower()]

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
        cell, name = self.cells.get(column), ""
        if isinstance(cell, dict) and "bytes" in cell:  # As Hugging Face stores an image.
            name = cell.get("path") or ""
            cell = cell["bytes"] or name
        if isinstance(cell, bytes | Image.Image):
            return self._hold(column, cell, name)
        text = self._as_text(column, os.fspath(cell) if isinstance(cell, os.PathLike) else cell)
        if path := self.source.own_file(text):
            self.source.given[path.as_posix()] = path
            return path.as_posix()
        return photo_key(text if PurePosixPath(text).suffix else text.strip() + suffix)

    def _hold(self, column: str, cell: bytes | Image.Image, name: str) -> str:
        photo: Photo
        if isinstance(cell, bytes):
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

    def _as_text(self, column: str, cell: object) -> str:
        if isinstance(cell, list | tuple | dict | bytes):
            raise self.error(f"{column} must be one text in each row.")
        if _is_empty(cell):
            raise self.error(f"{column} is empty. Fill it in or remove the row.")
        if _HALF_A_CHARACTER.search(str(cell)):
            raise self.error(f"{column} was cut inside a character, such as an emoji. Mend it.")
        return str(cell)
