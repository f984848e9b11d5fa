"""Reads what `--trained-on` gives: names, folders, COCO files, tables and images in memory."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image

from hubspoke.data.images.coco_folders import photo_folders
from hubspoke.data.images.folders import PhotoFolders
from hubspoke.data.images.names import SUFFIXES, coco_key, photo_key
from hubspoke.data.images.photo import Photo
from hubspoke.data.reading import reading
from hubspoke.data.sets.memory import TableSource, is_table
from hubspoke.data.sets.source import SetFile
from hubspoke.data.tables import find_table
from hubspoke.errors import InputError

_COLUMNS = (
    *("image", "file_name", "filename", "image_file", "image_path", "photo"),
    *("file_path", "filepath", "path", "file", "image_id"),
)
_TABLES = ".json", ".jsonl", ".ndjson", ".parquet"
_FORMS = (
    "Write one file name or COCO id on each line, or give a folder, a COCO file or a table with "
    "the column image."
)


@dataclass
class TrainingList:
    """The photos that the user says all the models were trained on."""

    files: set[Path] = field(default_factory=set)
    """Those that were found where the list points."""
    names: set[str] = field(default_factory=set)
    """The others, which may be in the audit's folders or on another machine."""
    held: dict[str, Photo] = field(default_factory=dict)
    """Those that a table holds."""
    checksums: dict[str, str] = field(default_factory=dict)
    """By name, where a table has the column `sha256`."""

    def add(self, name: str, beside: Sequence[Path]) -> None:
        """Adds the file that a name leads to, or else the name.

        It is looked for in the folders `beside` its list, and a path also in the current folder.
        """
        key = photo_key(name)
        spellings = [os.path.expanduser(name), key]
        if key.isdecimal():
            spellings = [coco_key(int(key)), *(key + suffix for suffix in SUFFIXES)]
        bases = [*beside, Path()] if "/" in key else beside
        paths = (base / spelling for base in bases for spelling in dict.fromkeys(spellings))
        if path := next(filter(os.path.isfile, paths), None):
            self.files.add(path)
        else:
            self.names.add(key)


def read_trained_on(source: object) -> TrainingList | None:
    """The photos that a source lists, or None for no source. A list may hold several sources.

    Raises:
        InputError: it is not understood or names no photo, which must not pass for no overlap.
    """
    if source is None:
        return None
    listed, place = TrainingList(), "trained_on"
    if is_table(source):
        _add_table(listed, TableSource(place, source, search_here=False), [])
    elif isinstance(source, str | os.PathLike):
        _add_place(listed, Path(place := os.fspath(source)).expanduser())
    elif isinstance(source, Iterable):
        _add_entries(listed, source)
    if not (listed.files or listed.names or listed.held or listed.checksums):
        raise InputError(f"{place} names no photo. {_FORMS}")
    return listed


def _add_entries(listed: TrainingList, entries: Iterable[object]) -> None:
    images = []
    for number, entry in enumerate(entries, 1):
        if isinstance(entry, bytes | Image.Image):
            images.append({"image": entry})
        elif not (name := str(entry).strip()):
            continue
        elif not _is_name(name, []) and os.path.exists(os.path.expanduser(name)):
            _add_place(listed, Path(name).expanduser())
        else:
            _add_line(listed, name, [], f"trained_on, line {number}")
    if images:
        _add_table(listed, TableSource("trained_on", images, search_here=False), [])


def _add_place(listed: TrainingList, path: Path) -> None:
    if path.is_dir():
        listed.files.update(PhotoFolders([path], "--trained-on", also=(".npy",)))
        return
    if path.suffix.lower() in SUFFIXES and path.is_file():
        listed.files.add(path)
        return
    beside = [*photo_folders(path), *filter(os.path.isdir, [path.with_suffix("")])]
    file, suffix = SetFile([path]), path.suffix.lower()
    with reading(path, "a list of photos", limit=None):
        is_csv = suffix in (".csv", ".tsv")
        if is_csv and (rows := find_table(path, lambda names: not names.isdisjoint(_COLUMNS))):
            file = TableSource(path.name, [row for _, row in rows], search_here=False)
        elif suffix not in _TABLES:
            _add_lines(listed, path.read_text(encoding="utf-8-sig").split("\n"), beside, path)
            return
        elif isinstance(file.json, dict):  # COCO's layout, or Karpathy's.
            file = TableSource(path.name, file.json["images"], search_here=False)
        elif file.json and not isinstance(file.json[0], dict):
            _add_lines(listed, list(map(str, file.json)), beside, path)
            return
        _add_table(listed, file, beside)


def _add_lines(
    listed: TrainingList, lines: Sequence[str], beside: Sequence[Path], path: Path
) -> None:
    """Adds a name from each line. Quotes and a header, as a saved column has, are passed over."""
    for number, line in enumerate(lines, 1):
        if (name := line.strip().strip('"')) and name.lower() not in _COLUMNS:
            _add_line(listed, name, beside, f"{path}, line {number}")


def _add_line(listed: TrainingList, name: str, beside: Sequence[Path], place: str) -> None:
    if not _is_name(name, beside):
        raise InputError(f'{place}: "{name[:60]}" is not a photo. {_FORMS}')
    listed.add(name, beside)


def _is_name(line: str, beside: Sequence[Path]) -> bool:
    is_photo = line.isdecimal() or photo_key(line).lower().endswith((*SUFFIXES, ".npy"))
    return is_photo and not _has_cells(line, beside)


def _has_cells(line: str, beside: Sequence[Path]) -> bool:
    """Whether it has a separator, other than in the name of a file that is there."""
    paths = (base / line.strip().strip('"') for base in (*beside, Path()))
    has_separator = "," in line or "\t" in line or (";" in line and "://" not in line)
    return has_separator and not any(map(os.path.isfile, paths))


def _add_table(listed: TrainingList, file: SetFile, beside: Sequence[Path]) -> None:
    """Adds a table's photos, but not those of its test rows, unless it has no other rows."""
    if not (column := next((name for name in _COLUMNS if name in file.columns), None)):
        raise InputError(f"{file} has no column of photos. Name that column image.")
    rows = [row for row in file.rows if row.has(column)]
    trained = [row for row in rows if row.split() != "test"]
    names = set()
    for row in trained or rows:
        name, cell = row.photo(column), row.cells[column]
        if checksum := row.optional("sha256"):
            listed.checksums[name] = checksum.lower()
        elif (given := file.given.get(name)) is None:
            # The cell has a file's name as it is on the disk, which `name` may not.
            is_file = isinstance(cell, str) and cell.strip().lower().endswith(SUFFIXES)
            names.add(cell.strip() if is_file else name)
        elif isinstance(given, Path):
            listed.files.add(given)
        else:
            listed.held[name] = given
    for name in names:
        listed.add(name, beside)
