"""The benchmark formats that are known, and the reading of a file in any of them."""

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from hubspoke.data.reading import WORKBOOKS, reading
from hubspoke.data.sets import (
    aro,
    crepe,
    foil_coco,
    from_boxes,
    grids,
    naturalbench,
    pope,
    sugarcrepe,
    svo_probes,
    table,
    valse,
    whatsup,
)
from hubspoke.data.sets.format import Contents, Format
from hubspoke.data.sets.source import SetFile
from hubspoke.errors import InputError

FORMATS = (
    foil_coco.FORMAT,
    valse.FORMAT,
    sugarcrepe.FORMAT,
    sugarcrepe.PLUS,
    grids.WINOGROUND,
    grids.COLORSWAP,
    grids.EQBEN,
    grids.BIVLC,
    grids.MMVP_VLM,
    naturalbench.FORMAT,
    naturalbench.FLAT,
    aro.FORMAT,
    aro.ON_THE_HUB,
    aro.ORDER,
    whatsup.STAGED,
    whatsup.FOUND,
    pope.FORMAT,
    pope.ON_THE_HUB,
    svo_probes.FORMAT,
    crepe.FORMAT,
    from_boxes.FORMAT,
)
"""A file is read by the first of these that recognises it, and else as a user's own table."""
_SUFFIXES = {".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".parquet"}
_PACKED = {".gz", ".zip", ".tar", ".tgz", ".bz2", ".xz", ".zst", ".7z"}
_OTHER_TABLES = {".txt", ".tab", ".arrow", ".feather", ".pkl", ".numbers"}
_SHARD = re.compile(r"(.+)-\d{5}-of-\d{5}(?:-\w+)?\.parquet")


class Found(NamedTuple):
    """A set, as it was found in a file."""

    stem: str
    contents: Contents
    file: SetFile
    format: Format


def foil_files(places: Sequence[Path]) -> list[Path]:
    """The files named, and those of a kind that can hold a set in the folders named."""
    files = []
    for place in places:
        if not place.is_dir():
            files.append(place)
            continue
        inside = [path for path in sorted(place.iterdir()) if not path.name.startswith(".")]
        if not (own := [path for path in inside if path.suffix.lower() in _SUFFIXES]):
            raise InputError(f"{place} holds no foil set. Name the folder of the sets' own files.")
        files += own
    return files


def read_files(
    places: Sequence[Path], columns: Mapping[str, str] | None = None
) -> tuple[list[Found], list[str]]:
    """The sets in these files and folders, and a warning for each file that is passed over.

    `columns` gives a table's own name for each of ours.
    """
    known = {name for own in (*FORMATS, *table.FORMS) for name in own.columns}
    known.update((columns or {}).values())
    found: list[Found] = []
    warnings = [own for place in places if place.is_dir() for own in _passed_over(place, places)]
    for stem, paths in _joined_shards(foil_files(places)):
        file, is_named = SetFile(paths, known), paths[0] in places
        with reading(file.path, "a benchmark's file" if file.is_json else "a table of foils"):
            own = recognise(file, columns or {})
            if not is_named and file.is_json and (own is None or own.stem):
                cause = f"{own.title}, which is read only if named" if own else "in no known layout"
                warnings.append(f"{file.path.name} is {cause}, and was left out.")
            else:
                found += read_sets(file, own, stem)
    if places and not found:
        raise InputError(f"No file in {', '.join(map(str, places))} holds a set. {_layouts()}")
    return found, warnings


def _passed_over(folder: Path, named: Sequence[Path]) -> Iterator[str]:
    """A warning for each thing in it that may hold a set, and is not read."""
    for path in sorted(folder.iterdir()):
        suffix = path.suffix.lower()
        if path.name.lower().startswith((".", "readme", "licen")) or path in named:
            continue
        if suffix in WORKBOOKS:
            yield f"{path.name} is a workbook, and was left out. Save its sheet as CSV."
        elif suffix in _PACKED:
            yield f"{path.name} is compressed, and was left out. Unpack it."
        elif path.is_dir():
            if any(own.suffix.lower() in _SUFFIXES for own in path.glob("*")):
                yield f"The sets in {path} were left out. Name that folder too."
        elif suffix in _OTHER_TABLES:
            yield f"{path.name} was left out. Name it, or save it as CSV, JSON or Parquet."


def recognise(file: SetFile, columns: Mapping[str, str]) -> Format | None:
    """A table that is no published benchmark has its `columns` renamed first."""
    if published := next((own for own in FORMATS if own.recognises(file)), None):
        return published
    file.rename(columns)
    return next((own for own in table.FORMS if own.recognises(file)), None)


def read_sets(file: SetFile, layout: Format | None, stem: str) -> list[Found]:
    if layout is None:
        raise InputError(_unknown(file))
    read, stem = layout.read(file), layout.stem or stem
    sets = {stem: read} if isinstance(read, Contents) else {f"{stem}/{n}": read[n] for n in read}
    if not sets or any(own.rows["foiled"].n_unique() < 2 for own in sets.values()):
        raise InputError(f"{file} needs both true captions and foils. Add them or leave it out.")
    return [Found(name, contents, file, layout) for name, contents in sets.items()]


def _joined_shards(files: Sequence[Path]) -> list[tuple[str, list[Path]]]:
    """Each set's stem and files. Hugging Face cuts a table into `test-00000-of-00003.parquet`."""
    sets: dict[object, tuple[str, list[Path]]] = {}
    for number, path in enumerate(files):
        shard = _SHARD.fullmatch(path.name)
        siblings = [own for own in files if own.parent == path.parent and own != path]
        is_cut = shard and any(own.name.startswith(f"{shard[1]}-") for own in siblings)
        if shard and is_cut:
            sets.setdefault((path.parent, shard[1]), (shard[1], []))[1].append(path)
        else:
            sets[number] = path.stem, [path]
    return list(sets.values())


def _unknown(file: SetFile) -> str:
    names = file.columns or _keys(file.json)
    if not names:
        return f"{file} has no rows under a header, or is in no known layout. {_layouts()}"

    def likeness(own: Format) -> float:
        """The mean, over both layouts' names, of each one's likeness to the other's nearest."""
        ratios = [[difflib.SequenceMatcher(a=a, b=b).ratio() for b in names] for a in own.columns]
        nearest = [*map(max, ratios), *map(max, zip(*ratios, strict=True))]
        return sum(nearest) / len(nearest)

    nearest = max((own for own in (*table.FORMS, *FORMATS) if own.columns), key=likeness)
    lacking = [name for name in nearest.columns if name not in names]
    return (
        f"{file} is in no known layout. It has {', '.join(names)}. The nearest is "
        f"{nearest.title or 'a table'} with {', '.join(nearest.columns)}, "
        + (f"of which it lacks {', '.join(lacking)}. " if lacking else "laid out in another way. ")
        + f"--columns OURS=THEIRS renames a table's columns. {_layouts()}"
    )


def _keys(content: object) -> list[str]:
    """Those of a JSON object's first item, or else its own."""
    if not isinstance(content, dict):
        return []
    first = next(iter(content.values()), None)
    return list(first if isinstance(first, dict) and "info" not in content else content)[:20]


def _layouts() -> str:
    titles = ", ".join(dict.fromkeys(str(own.title) for own in FORMATS))
    forms = "; ".join(", ".join(own.columns) for own in table.FORMS)
    return f"Known are {titles}, and tables with the columns {forms}."
