"""Reads photos' captions from the files that people have: COCO's, Karpathy's, Flickr's, tables."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hubspoke.data.captions import new_captions, usable_captions
from hubspoke.data.images.names import photo_key
from hubspoke.data.reading import reading
from hubspoke.data.sets.cells import Cells
from hubspoke.data.sets.shards import join_shards
from hubspoke.data.sets.source import SetFile
from hubspoke.data.sets.stowed import Stowed, read_stowed
from hubspoke.data.splits import known_split, split_named
from hubspoke.errors import InputError
from hubspoke.files import cache_dir, write_bytes

_PHOTO_COLUMNS = "image", "file_name", "filename", "image_name", "image_path"
_CAPTION_COLUMNS = "caption", "captions", "text", "comment", "sentences", "raw"
_FURTHER_CAPTIONS = re.compile(r"(?:caption|text|sentence)s?[ _]?\d*")
# Flickr's token file, and Kaggle's copies with bars, which have a header. None quotes its cells.
_FLICKR_LINE = re.compile(r"""([^\t|]+?(?=#\d+\t| ?\|)|[^\s,;"]+?)(?:#\d+\s| ?\| ?\d+ ?\| ?)(.*)""")
_FLICKR_HEADER = re.compile(r"[a-z_ ]+\|[a-z_ ]+\|[a-z_ ]+", re.IGNORECASE)
_LINES_TO_TELL = 20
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

    def add(self, by_photo: Mapping[str, Sequence[object]], path: Path) -> None:
        """Takes all the captions of one file."""
        usable, warnings = usable_captions(by_photo, path)
        self.warnings += warnings
        for photo in by_photo:
            earlier = self.by_photo.setdefault(photo, [])
            earlier += new_captions(usable.get(photo, []), earlier)


def read_captions(paths: Sequence[Path]) -> Captions:
    found = Captions()
    for _, shards, warnings in join_shards(paths, named=paths):
        found.warnings += warnings
        file = SetFile(shards, (*_PHOTO_COLUMNS, *_CAPTION_COLUMNS))
        with reading(file.path, _KIND):
            if isinstance(file.json, dict) and _is_karpathys(file.json):
                _add_karpathy(found, file)
            elif isinstance(file.json, dict):
                found.coco_files.append(file.path)
            elif len(shards) == 1 and _is_flickrs(file.path):
                _add_flickr(found, file.path)
            else:
                _add_table(found, file)
    return found


def _is_karpathys(content: dict[str, list[dict[str, object]]]) -> bool:
    return any("sentences" in image for image in content.get("images", [])[:1])


def _add_karpathy(found: Captions, file: SetFile) -> None:
    by_photo: dict[str, list[object]] = {}
    for image in file.json["images"]:
        photo = photo_key(image["filename"])
        by_photo.setdefault(photo, []).extend(sentence["raw"] for sentence in image["sentences"])
        found.splits.append((photo, split_named(image["split"], str(file))))
    found.add(by_photo, file.path)


def _is_flickrs(path: Path) -> bool:
    """Whether most of a file's first lines are in Flickr's form. Any one may be broken."""
    if path.suffix.lower() in (".json", ".jsonl", ".ndjson", ".parquet"):
        return False
    lines = [line for _, line in itertools.islice(_lines(path), _LINES_TO_TELL)]
    fitting = [line for line in lines if _FLICKR_LINE.fullmatch(line)]
    return bool(fitting) and 2 * len(fitting) >= len(lines)


def _add_flickr(found: Captions, path: Path) -> None:
    by_photo: dict[str, list[object]] = {}
    broken = []
    for number, line in _lines(path):
        if parts := _FLICKR_LINE.fullmatch(line):
            by_photo.setdefault(photo_key(parts[1]), []).append(parts[2])
        elif not _FLICKR_HEADER.fullmatch(line):
            broken.append(number)
    found.add(by_photo, path)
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
    if others := [n for n in file.columns if n != of_caption and _FURTHER_CAPTIONS.fullmatch(n)]:
        found.warnings.append(
            f"{file.path.name}: the captions are those of the column {of_caption}, and not of "
            f"{', '.join(others)}. To use those too, give each of them a row."
        )
    by_photo: dict[str, list[object]] = {}
    for row in file.rows:
        photo = _photo(row, of_photo)
        by_photo.setdefault(photo, []).extend(row.captions(of_caption))
        if split := _split(row):
            found.splits.append((photo, split))
    found.add(by_photo, file.path)
    _extract(found, file)


def _extract(found: Captions, file: SetFile) -> None:
    """Copies the photos that the table holds into the cache, one at a time."""
    held = {name: photo for name, photo in file.given.items() if isinstance(photo, Stowed)}
    paths = {photo: cache_dir() / "extracted" / photo.digest[:32] for photo in held.values()}
    for photo, content in read_stowed(photo for photo, path in paths.items() if not path.exists()):
        write_bytes(paths[photo], content)
    found.extracted |= {name: paths[photo] for name, photo in held.items()}


def _photo(row: Cells, column: str) -> str:
    """A row's photo. A `metadata` file's names get its folder, as other folders may reuse them."""
    name, path = row.photo(column), row.source.path
    return photo_key(f"{path.parent.name}/{name}") if path.stem == "metadata" else name


def _split(row: Cells) -> str | None:
    """A row's split: from its cell, or else from the name of its Hugging Face file or folder."""
    if named := row.optional("split"):
        return split_named(named, row.place)
    path = row.source.path
    named = path.parent.name if path.stem == "metadata" else path.name.partition("-0")[0]
    return known_split(named)
