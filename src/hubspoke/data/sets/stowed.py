"""Photos that stay in their table until they are needed, so that memory holds none of them.

A table can be read quickly only from start to end, and models take photos in another order. So the
photos that are to be scored are copied to a temporary file that has no name and ends with the run.
"""

import hashlib
import tempfile
import threading
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from PIL import Image

from hubspoke.data.images.decoding import Embedded
from hubspoke.data.images.photo import PhotoBytes
from hubspoke.errors import InputError

Records = Iterable[tuple[str, Any]]
"""Each row's place, and its content."""


@dataclass(frozen=True, slots=True)
class Stowed:
    """Stands for the bytes in a table's cell."""

    digest: str
    """Their SHA-256."""
    size: int
    place: str = field(compare=False)
    table: Callable[[], Records] = field(compare=False, repr=False)
    """Reads the table again."""

    def open(self) -> Image.Image:
        """Reads through the table. `fetch` does that once for many photos."""
        return fetch([self])[self].open()


def without_bytes(table: Callable[[], Records]) -> Records:
    """The table's rows, with a `Stowed` in the place of each photo's bytes."""

    def stow(cell: object, place: str) -> object:
        if isinstance(cell, bytes) and cell:
            return Stowed(hashlib.sha256(cell).hexdigest(), len(cell), place, table)
        if isinstance(cell, dict):
            return {name: stow(part, place) for name, part in cell.items()}
        return [stow(part, place) for part in cell] if isinstance(cell, list) else cell

    for place, row in table():
        holders = {
            name: cell for name, cell in row.items() if isinstance(cell, bytes | dict | list)
        }
        yield (
            place,
            row | {name: stow(cell, f"{name} of {place}") for name, cell in holders.items()},
        )


def read_stowed(photos: Iterable[Stowed]) -> Iterator[tuple[Stowed, bytes]]:
    """The bytes of each distinct photo, in one pass over each table."""
    by_table: dict[Callable[[], Records], dict[str, Stowed]] = defaultdict(dict)
    for photo in dict.fromkeys(photos):
        by_table[photo.table][photo.digest] = photo
    for table, wanted in by_table.items():
        sizes = {photo.size for photo in wanted.values()}
        for content in (content for _, row in table() for content in _bytes_in(row)):
            if len(content) in sizes and (digest := hashlib.sha256(content).hexdigest()) in wanted:
                yield wanted.pop(digest), content
                if not wanted:
                    break
        if wanted:
            place = next(iter(wanted.values())).place
            raise InputError(f"The photo in {place} changed while it was read. Run this again.")


def fetch(photos: Iterable[Stowed]) -> dict[Stowed, PhotoBytes]:
    """The same photos, each of which then opens at once."""
    if not (photos := list(photos)):
        return {}
    try:
        spool = _Spool()
        return {
            photo: PhotoBytes(_Spooled(spool, spool.add(content), photo.size, photo.place))
            for photo, content in read_stowed(photos)
        }
    except OSError as error:
        raise InputError(
            f"The photos to be scored cannot be copied to a temporary file: {error}. Free some "
            "space, or name another folder in TMPDIR."
        ) from None


def _bytes_in(cell: object) -> Iterator[bytes]:
    if isinstance(cell, bytes):
        yield cell
    elif isinstance(cell, Mapping | list):
        for part in cell.values() if isinstance(cell, Mapping) else cell:
            yield from _bytes_in(part)


class _Spool:
    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (It lives as long as its photos.)
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def add(self, content: bytes) -> int:
        """Returns where the content starts. All is added before any is read."""
        start = self._file.tell()
        self._file.write(content)
        self._file.flush()
        return start

    def read(self, start: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(start)
            return self._file.read(size)


class _Spooled(Embedded):
    _where: tuple[_Spool, int, int]
    # The inherited ones would read the bytes.
    __eq__, __hash__ = object.__eq__, object.__hash__

    def __init__(self, spool: _Spool, start: int, size: int, place: str) -> None:
        vars(self).update(place=place, _where=(spool, start, size))

    @property
    def content(self) -> bytes:
        spool, start, size = self._where
        return spool.read(start, size)

    def __reduce__(self) -> tuple[type[Embedded], tuple[bytes, str]]:
        """A worker on another machine gets the bytes themselves."""
        return Embedded, (self.content, self.place)
