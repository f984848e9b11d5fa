"""Gives each set its name, and says which are averaged together."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path

from hubspoke.data.sets.catalogue import Found
from hubspoke.data.sets.memory import TableSource
from hubspoke.errors import InputError


def unique_names(sets: Sequence[Found], *, reserved: Sequence[str] = ()) -> list[str]:
    """Each set's stem. Where two are the same, each takes the folder that tells them apart."""
    folders: dict[str, list[Path]] = {}
    for found in sets:
        folders.setdefault(found.stem, []).append(_folder(found))
    labels = {stem: _labels(paths) for stem, paths in folders.items() if len(paths) > 1}
    names = [
        f"{labels[found.stem][_folder(found)]}/{found.stem}" if found.stem in labels else found.stem
        for found in sets
    ]
    check_names(names, sets, reserved)
    return names


def check_names(names: Sequence[str], sets: Sequence[Found], reserved: Sequence[str]) -> None:
    for place, (name, found) in enumerate(zip(names, sets, strict=True)):
        if name in names[:place] or name.rpartition("/")[2] in reserved:
            raise InputError(
                f'{found.file}: the results already use the name "{name}". Rename the file, or '
                "in an audit write NAME=PATH."
            )


def families(sets: Sequence[Found]) -> list[str]:
    """The benchmark of each set that the user gave no name. It has none if it is the only one.

    A benchmark is the files of one format in one folder, or all the user's own tables.
    """
    keys = [
        (found.format.stem or found.format.title, _folder(found))
        if found.format.title
        else ("tables", Path())
        for found in sets
    ]
    if len(set(keys)) == 1 and not sets[0].format.stem:
        return [""] * len(sets)
    labels = {title: _labels([f for other, f in keys if other == title]) for title, _ in keys}
    return [
        f"{title} in {labels[title][folder]}" if len(labels[title]) > 1 else title
        for title, folder in keys
    ]


def _labels(folders: Collection[Path]) -> dict[Path, str]:
    """For each folder, the last names in its path that tell it from the others.

    Those that all end with are left off, so `relation/data` and `order/data` are told by one name.
    """
    parts = {folder: folder.parts[::-1] for folder in folders}
    depth = max(map(len, parts.values()), default=0)
    start = next((n for n in range(depth) if len({p[: n + 1] for p in parts.values()}) > 1), 0)
    stop = start + 1
    while len({names[start:stop] for names in parts.values()}) < len(parts):
        stop += 1
    return {folder: "/".join(names[start:stop][::-1]) for folder, names in parts.items()}


def _folder(found: Found) -> Path:
    """The folder of a set's file. A table in memory gets a stand-in, not the current folder."""
    if isinstance(found.file, TableSource):
        return Path("memory")
    return Path(os.path.abspath(found.file.path)).parent
