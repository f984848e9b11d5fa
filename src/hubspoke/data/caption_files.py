"""Reads photos' captions from the files that people have: COCO's, Karpathy's, Flickr's, tables."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hubspoke.data.photo import PhotoBytes
from hubspoke.data.photo_names import photo_key
from hubspoke.data.reading import reading
from hubspoke.data.sets.cells import Cells
from hubspoke.data.sets.source import SetFile
from hubspoke.data.splits import SPLITS, split_named
from hubspoke.errors import InputError
from hubspoke.files import cache_dir, write_bytes

_PHOTO_COLUMNS = "image", "file_name", "filename", "image_name", "image_path"
_CAPTION_COLUMNS = "caption", "captions", "text", "comment", "sentences"
# Flickr's token file, and Kaggle's copy of Flickr30k, with its header. Neither quotes its cells.
_FLICKR_LINE = re.compile(r"(\S+?)(?:#\d+\t|\| ?\d+\| ?)(.*)")
_FLICKR_HEADER = "image_name| comment_number| comment"
_KIND = "a file of captions"


@dataclass
class Captions:
    coco_files: list[Path] = field(default_factory=list)
    """Those in COCO's format, which `read_coco` joins with the boxes."""
    by_photo: dict[str, list[str]] = field(default_factory=dict)
    """Those of the other files."""
    splits: list[tuple[str, str]] = field(default_factory=list)
    """Photos, with the split that a file names for each."""
    extracted: dict[str, Path] = field(default_factory=dict)
    """The photos that a table held, as files in the cache."""
    warnings: list[str] = field(default_factory=list)

    def add(self, photo: str, captions: Sequence[str], split: str | None = None) -> None:
        self.by_photo.setdefault(photo, []).extend(own for own in captions if own.strip())
        if split:
            self.splits.append((photo, split))


def read_captions(paths: Sequence[Path]) -> Captions:
    found = Captions()
    for path in paths:
        file = SetFile([path], (*_PHOTO_COLUMNS, *_CAPTION_COLUMNS))
        with reading(path, _KIND):
            if isinstance(file.json, dict) and _is_karpathys(file.json):
                _add_karpathy(found, file)
            elif isinstance(file.json, dict):
                found.coco_files.append(path)
            elif _is_flickrs(path):
                _add_flickr(found, path)
            else:
                _add_table(found, file)
    return found


def _is_karpathys(content: dict[str, list[dict[str, object]]]) -> bool:
    return any("sentences" in image for image in content.get("images", [])[:1])


def _add_karpathy(found: Captions, file: SetFile) -> None:
    """What is left of COCO's validation photos, `restval`, is trained on by custom."""
    for image in file.json["images"]:
        split = split_named(image["split"].replace("restval", "train"), str(file))
        found.add(photo_key(image["filename"]), [own["raw"] for own in image["sentences"]], split)


def _is_flickrs(path: Path) -> bool:
    if path.suffix.lower() in (".json", ".parquet"):
        return False
    _, first = next(_lines(path), (0, ""))
    return first == _FLICKR_HEADER or bool(_FLICKR_LINE.fullmatch(first))


def _add_flickr(found: Captions, path: Path) -> None:
    broken = []
    for number, line in _lines(path):
        if parts := _FLICKR_LINE.fullmatch(line):
            found.add(photo_key(parts[1]), [parts[2]])
        elif line != _FLICKR_HEADER:
            broken.append(number)
    if broken:
        found.warnings.append(
            f"{path.name}: {len(broken):,} lines, such as line {broken[0]}, have no photo, number "
            "and caption, and were left out."
        )


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    with path.open(encoding="utf-8-sig") as file:
        yield from ((n, line.strip()) for n, line in enumerate(file, 1) if line.strip())


def _add_table(found: Captions, file: SetFile) -> None:
    of_photo, of_caption = (
        next((name for name in names if name in file.columns), None)
        for names in (_PHOTO_COLUMNS, _CAPTION_COLUMNS)
    )
    if not (of_photo and of_caption):
        raise InputError(
            f"{file} has the columns {', '.join(file.columns) or 'none'}. {_KIND.capitalize()} is "
            "in COCO's, Karpathy's or Flickr's format, or is a table with one of "
            f"{', '.join(_PHOTO_COLUMNS)}, and one of {', '.join(_CAPTION_COLUMNS)}."
        )
    if file.has_columns("label") or file.has_columns("foil"):
        raise InputError(
            f"{file} has a column named label or foil, so not all its captions may be true. Name "
            "it in data.foil.table, or remove that column."
        )
    for row in file.rows:
        is_list = isinstance(row.cells.get(of_caption), list)
        captions = row.texts(of_caption) if is_list else [row.text(of_caption)]
        found.add(_photo(row, of_photo), captions, _split(row))
    for name, photo in file.given.items():
        assert isinstance(photo, PhotoBytes)
        found.extracted[name] = path = cache_dir() / "extracted" / photo.digest[:32]
        if not path.exists():
            write_bytes(path, photo.stored.content)


def _photo(row: Cells, column: str) -> str:
    """In an image folder, a name is relative to its own metadata file, and may recur in others."""
    name, path = row.photo(column), row.source.path
    return photo_key(f"{path.parent.name}/{name}") if path.stem == "metadata" else name


def _split(row: Cells) -> str | None:
    """That of its cell, or else that of its Hugging Face file or folder."""
    if named := row.optional("split"):
        return split_named(named, row.place)
    path = row.source.path
    named = path.parent.name if path.stem == "metadata" else path.name.partition("-0")[0]
    return named if named in SPLITS else None
