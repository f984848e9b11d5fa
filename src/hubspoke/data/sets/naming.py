"""Gives each set its name, and says which are averaged together."""

from collections import Counter
from collections.abc import Sequence

from hubspoke.data.sets.catalogue import Found
from hubspoke.errors import InputError


def unique_names(sets: Sequence[Found], *, reserved: Sequence[str] = ()) -> list[str]:
    """Each set's stem. Where two are the same, each takes its folder's name in front."""
    counts = Counter(own.stem for own in sets)
    names = [f"{_folder(own)}/{own.stem}" if counts[own.stem] > 1 else own.stem for own in sets]
    check_names(names, sets, reserved)
    return names


def check_names(names: Sequence[str], sets: Sequence[Found], reserved: Sequence[str]) -> None:
    for place, (name, own) in enumerate(zip(names, sets, strict=True)):
        if name in names[:place] or name.rpartition("/")[2] in reserved:
            raise InputError(
                f'{own.file}: the results already use the name "{name}". Rename the file, or in an '
                "audit write NAME=PATH."
            )


def families(sets: Sequence[Found]) -> list[str]:
    """The benchmark of each set that the user gave no name. It has none if it is the only one.

    A benchmark is the files of one format in one folder, or all the user's own tables.
    """
    keys = [
        (own.format.stem or own.format.title, _folder(own)) if own.format.title else ("tables", "")
        for own in sets
    ]
    titles = Counter(title for title, _ in set(keys))
    if len(set(keys)) == 1 and not sets[0].format.stem:
        return [""] * len(sets)
    return [f"{title} in {folder}" if titles[title] > 1 else str(title) for title, folder in keys]


def _folder(found: Found) -> str:
    return found.file.path.absolute().parent.name
