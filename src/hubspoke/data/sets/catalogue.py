"""The benchmark formats that are known, and the reading of a file in any of them."""

import difflib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from hubspoke.data.reading import WORKBOOKS, reading
from hubspoke.data.records import can_be_scored
from hubspoke.data.sets import (
    aro,
    choice_benchmarks,
    crepe,
    foil_coco,
    from_boxes,
    grids,
    naturalbench,
    open_table,
    pope,
    sugarcrepe,
    svo_probes,
    table,
    valse,
    whatsup,
)
from hubspoke.data.sets.format import Contents, Format
from hubspoke.data.sets.held_out import training_splits
from hubspoke.data.sets.shards import Joined, join_shards
from hubspoke.data.sets.source import SetFile
from hubspoke.data.sets.values import PLACEHOLDERS
from hubspoke.errors import InputError
from hubspoke.litter import is_litter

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
    *choice_benchmarks.FORMATS,
    open_table.MME,
    pope.FORMAT,
    pope.ON_THE_HUB,
    svo_probes.FORMAT,
    crepe.FORMAT,
    from_boxes.FORMAT,
)
"""A file is read by the first of these that recognises it, unless it is a user's own table."""
_SUFFIXES = {".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".parquet"}
_PACKED = {".gz", ".zip", ".tar", ".tgz", ".bz2", ".xz", ".zst", ".7z"}
_OTHER_TABLES = {".txt", ".tab", ".arrow", ".feather", ".pkl", ".numbers"}


class Found(NamedTuple):
    """A set, as it was found in a file."""

    stem: str
    contents: Contents
    file: SetFile
    format: Format


def foil_files(places: Sequence[Path]) -> list[Path]:
    """The files named, and those of a kind that can hold a set in the folders named."""
    files = []
    for place in map(_sets_folder, places):
        if not place.is_dir():
            files.append(place)
        elif inside := _files_in(place):
            files += inside
        else:
            raise InputError(f"{place} holds no foil set. Name the folder of the sets' own files.")
    return files


def _files_in(folder: Path) -> list[Path]:
    paths = (path for path in sorted(folder.iterdir()) if not is_litter(path))
    return [path for path in paths if path.suffix.lower() in _SUFFIXES]


def _sets_folder(place: Path) -> Path:
    """The place itself, or its folder `data`, where the Hugging Face hub keeps the tables."""
    return place / "data" if (place / "data").is_dir() and not _files_in(place) else place


def read_files(
    places: Sequence[Path], columns: Mapping[str, str] | None = None
) -> tuple[list[Found], list[str]]:
    """The sets in these files and folders, and a warning for each file that is passed over.

    `columns` gives a table's own name for each of ours.
    """
    known = {name for layout in (*FORMATS, *table.FORMS) for name in layout.columns}
    known.update((columns or {}).values())
    found: list[Found] = []
    folders = [_sets_folder(place) for place in places if place.is_dir()]
    tables, warnings = _tables(places)
    warnings += [warning for folder in folders for warning in _passed_over(folder, places)]
    for stem, paths, on_shards in tables:
        file, is_named = SetFile(paths, known), paths[0] in places
        warnings += on_shards
        with reading(file.path, "a benchmark's file" if file.is_json else "a table of foils"):
            layout = recognise(file, columns or {})
            if is_named or not file.is_json or (layout and not layout.stem):
                found += read_sets(file, layout, stem)
                continue
        cause = f"{layout.title}, which is read only if named" if layout else "in no known layout"
        warnings.append(f"{file.path.name} is {cause}, and was left out.")
    if places and not found:
        raise InputError(f"No file in {', '.join(map(str, places))} holds a set. {_layouts()}")
    return found, warnings


def _tables(places: Sequence[Path]) -> tuple[list[Joined], list[str]]:
    """The files to read, and a warning for each folder's training split, which is not."""
    files, warnings = [], []
    for place in places:
        inside = foil_files([place])
        training = training_splits({path.stem for path in inside})
        files += [path for path in inside if path.stem not in training]
        if left := [path.name for path in inside if path.stem in training and path not in places]:
            more = f", with {len(left) - 1} more such files" if left[1:] else ""
            warnings.append(
                f"{left[0]} is a training split, and was left out{more}. Name it to score it."
            )
    return join_shards(files, named=places), warnings


def _passed_over(folder: Path, named: Sequence[Path]) -> Iterator[str]:
    """A warning for each thing in the folder that may hold a set, and is not read."""
    for path in sorted(folder.iterdir()):
        suffix = path.suffix.lower()
        if is_litter(path) or path.name.lower().startswith(("readme", "licen")) or path in named:
            continue
        if suffix in WORKBOOKS:
            yield f"{path.name} is a workbook, and was left out. Save its sheet as CSV."
        elif suffix in _PACKED:
            yield f"{path.name} is compressed, and was left out. Unpack it."
        elif path.is_dir():
            if any(p.suffix.lower() in _SUFFIXES and not is_litter(p) for p in path.glob("*")):
                yield f"The sets in {path} were left out. Name that folder too."
        elif suffix in _OTHER_TABLES:
            yield f"{path.name} was left out. Name it, or save it as CSV, JSON or Parquet."


def recognise(file: SetFile, columns: Mapping[str, str]) -> Format | None:
    """The layout of a file, whose `columns` are renamed unless it is a published benchmark.

    A table that has every column of a user's form is one, whatever else it has. Only a benchmark
    with that very form among its own columns comes first, and not if `columns` renames any.
    """
    names = file.columns_if_renamed(columns)
    form = next((form for form in table.FORMS if set(form.columns) <= names), None)
    published = _published(file)
    if published and form:
        is_renamed = not set(columns.values()).isdisjoint(file.columns)
        published = None if is_renamed or set(form.columns) - set(published.columns) else published
    if published:
        return published
    file.rename(columns)
    last = (*table.OPEN_FORMS, choice_benchmarks.UNANSWERED)
    return form or _published(file) or next((each for each in last if each.recognises(file)), None)


def _published(file: SetFile) -> Format | None:
    return next((layout for layout in FORMATS if layout.recognises(file)), None)


def read_sets(file: SetFile, layout: Format | None, stem: str) -> list[Found]:
    if layout is None:
        raise InputError(_unknown(file))
    read, stem = layout.read(file), layout.stem or stem
    named = {"": read} if isinstance(read, Contents) else read
    sets = {f"{stem}/{name}" if name else stem: contents for name, contents in named.items()}
    for contents in sets.values():
        if contents.rows.is_empty() and contents.left_out:
            reasons = "; ".join(f"{n:,} {why}" for why, n in contents.left_out.items() if n)
            raise InputError(f"{file} has no item that can be scored: {reasons}. Leave it out.")
    if not sets or not all(can_be_scored(contents.rows) for contents in sets.values()):
        raise InputError(f"{file} needs both true captions and foils. Add them or leave it out.")
    file.release()
    return [Found(name, _with_doubts(name, sets[name]), file, layout) for name in sets]


def _with_doubts(name: str, contents: Contents) -> Contents:
    """Adds a warning of texts that may stand for an empty cell."""
    texts = contents.rows["caption"].str.strip_chars()
    if (doubtful := texts.filter(texts.is_in(PLACEHOLDERS))).is_empty():
        return contents
    warning = (
        f'{len(doubtful):,} texts of {name}, such as "{doubtful[0]}", are what programs write for '
        "an empty cell. They were scored as texts. If they are none, remove their rows."
    )
    return replace(contents, warnings=[*contents.warnings, warning])


def _unknown(file: SetFile) -> str:
    names = file.columns or _keys(file.json)
    if not names:
        return f"{file} has no rows under a header, or is in no known layout. {_layouts()}"

    def likeness(layout: Format) -> float:
        """The mean, over both layouts' names, of each one's likeness to the other's nearest."""
        ratios = [
            [difflib.SequenceMatcher(a=a, b=b).ratio() for b in names] for a in layout.columns
        ]
        nearest = [*map(max, ratios), *map(max, zip(*ratios, strict=True))]
        return sum(nearest) / len(nearest)

    layouts = (*table.FORMS, *table.OPEN_FORMS, *FORMATS)
    nearest = max((layout for layout in layouts if layout.columns), key=likeness)
    lacking = [name for name in nearest.columns if name not in names]
    return (
        f"{file} is in no known layout. It has {', '.join(names)}. The nearest is "
        f"{nearest.title or 'a table'} with {', '.join(nearest.columns)}, "
        + (f"of which it lacks {', '.join(lacking)}. " if lacking else "laid out in another way. ")
        + f"--columns OURS=THEIRS renames a table's columns. {_layouts()}"
    )


def _keys(content: object) -> list[str]:
    """The keys of a JSON object's first item, or else those of the object."""
    if not isinstance(content, dict):
        return []
    first = next(iter(content.values()), None)
    return list(first if isinstance(first, dict) and "info" not in content else content)[:20]


def _layouts() -> str:
    titles = ", ".join(dict.fromkeys(str(layout.title) for layout in FORMATS))
    forms = "; ".join(", ".join(form.columns) for form in (*table.FORMS, table.OPEN_FORMS[-1]))
    return f"Known are {titles}, and tables with the columns {forms}."
