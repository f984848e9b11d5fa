"""Reads and names the sets that `foils` asks for: in files, in memory, or else drawn."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from hubspoke.cache.stages import frame_digest
from hubspoke.data.account import Account, Marks, leave_out
from hubspoke.data.benchmark import DRAWN
from hubspoke.data.sets.catalogue import Found, foil_files, read_files, read_sets, recognise
from hubspoke.data.sets.cells import Given
from hubspoke.data.sets.drawn import TESTS, drawn_sets
from hubspoke.data.sets.format import Contents
from hubspoke.data.sets.held_out import held_out, training_splits
from hubspoke.data.sets.memory import TableSource, has_splits, is_table
from hubspoke.data.sets.naming import check_names, families, unique_names
from hubspoke.data.sets.skills import tested_by
from hubspoke.errors import InputError, suggest
from hubspoke.files import file_digest


@dataclass(frozen=True)
class ReadSet:
    """A set that has been read and named, and whose photos are still to be found."""

    name: str
    family: str
    contents: Contents
    given: Mapping[str, Given]
    """The photos that its table holds or points at, which need no search."""
    account: Account
    file: Path | None = None
    has_own_groups: bool = False
    """Whether a user gave its groups, which may then be the units of its intervals."""

    def without(self, marks: Marks, reason: str) -> "ReadSet":
        """Leaves out each item that has a marked row, and counts it under the reason."""
        rows, account = leave_out(self.contents.rows, self.account, marks, reason)
        return replace(self, contents=replace(self.contents, rows=rows), account=account)


@dataclass
class ReadSets:
    sets: list[ReadSet] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    checksums: dict[str, str] = field(default_factory=dict)
    """Of each file by its path, and of each table in memory by its name."""


def read_foils(
    foils: object, columns: Mapping[str, str], *, has_images: bool, reserved: Sequence[str] = ()
) -> ReadSets:
    """The sets that `foils` names, without their training rows. None gives the drawn sets.

    `has_images` says whether folders of photos are named. No set may have a `reserved` name.
    """
    read = ReadSets()
    named = {} if foils is None else _by_name(foils, read.warnings)
    drawn = _drawn(list(TESTS) if foils is None else _take_drawn(named))
    if not named:
        read.sets = drawn
        return read
    # A table's columns are known in lower case.
    columns = {str(a).strip().lower(): str(b).strip().lower() for a, b in columns.items()}
    all_found: list[Found] = []
    names: list[str] = []
    family_names: list[str] = []
    for name, sources in named.items():
        of_name = _read(name, sources, columns, read, has_images=has_images)
        for stem, found in zip(unique_names(of_name, reserved=reserved), of_name, strict=True):
            # A table in memory has the benchmark's name already.
            is_bare = name is None or isinstance(found.file, TableSource)
            names.append(stem if is_bare else f"{name}/{stem}")
        # In a mapping, the sets that are no benchmark of several are averaged together.
        family = "" if isinstance(foils, Mapping) and len(of_name) == 1 and name != DRAWN else name
        family_names += families(of_name) if family is None else [family] * len(of_name)
        all_found += of_name
    check_names(names, all_found, reserved)
    if DRAWN in family_names or {one.name for one in drawn} & set(names):
        raise InputError(f'The built-in sets are named "{DRAWN}". Give yours another: NAME=PATH.')
    _check_columns(columns, all_found)
    read.sets = [*drawn, *map(_held_out_set, names, family_names, all_found)]
    return read


def _take_drawn(named: dict[str | None, list[object]]) -> list[str]:
    """Takes `drawn` and each `drawn/SKILL` out of the sources, and returns the skills they name.

    A file or a folder of such a name is the user's, and stays.
    """
    skills: set[str] = set()
    for name, sources in list(named.items()):
        named[name] = []
        for source in sources:
            family, _, skill = source.partition("/") if isinstance(source, str) else ("", "", "")
            if family != DRAWN or Path(str(source)).exists() or Path(skill).suffix:
                named[name].append(source)
            elif skill and skill not in TESTS:
                raise InputError(f"{source} is no file, and no drawn set. {suggest(skill, TESTS)}")
            else:
                skills.update([skill] if skill else TESTS)
        if not named[name]:
            del named[name]
    return [skill for skill in TESTS if skill in skills]


def _drawn(skills: Sequence[str]) -> list[ReadSet]:
    sets, photos = drawn_sets() if skills else ({}, {})
    return [
        ReadSet(f"{DRAWN}/{skill}", DRAWN, sets[skill], photos, Account.of(sets[skill].rows))
        for skill in skills
    ]


def _held_out_set(name: str, family: str, found: Found) -> ReadSet:
    contents = found.contents
    account = Account.of(contents.rows, contents.left_out)
    rows, account, warnings = held_out(contents.rows, account, name)
    folders = [] if isinstance(found.file, TableSource) else found.file.path.absolute().parent.parts
    skill, tests = tested_by(found.format.title, [found.stem, name, *folders[:-3:-1]])
    warnings = [*warnings, *contents.warnings]
    return ReadSet(
        name,
        family,
        replace(contents, rows=rows, warnings=warnings, skill=skill, tests=tests),
        found.file.given,
        account,
        file=None if isinstance(found.file, TableSource) else found.file.path,
        has_own_groups=found.format.title is None and not contents.has_categories,
    )


def _read(
    name: str | None,
    sources: Sequence[object],
    columns: Mapping[str, str],
    read: ReadSets,
    *,
    has_images: bool,
) -> list[Found]:
    """The sets of one benchmark's files and table. Their warnings and checksums go into `read`."""
    places = [Path(path).expanduser() for path in sources if isinstance(path, str | os.PathLike)]
    sets, warnings = read_files(places, columns)
    read.warnings += warnings
    read.checksums |= {str(path.resolve()): file_digest(path) for path in foil_files(places)}
    if len(tables := list(filter(is_table, sources))) > 1:
        raise InputError("foils has several tables with no name. Pass a dict of names and tables.")
    for table in tables:
        stem = name or "foils"
        file = TableSource(stem, table, search_here=not has_images)
        of_table = read_sets(file, recognise(file, columns), stem)
        read.checksums |= {found.stem: frame_digest(found.contents.rows) for found in of_table}
        sets += of_table
    return sets


def _by_name(foils: object, warnings: list[str]) -> dict[str | None, list[object]]:
    """The paths and tables of each named benchmark. Those with no name are under None."""
    named: dict[str | None, list[object]] = {}
    if isinstance(foils, Mapping):
        named = {name: _listed(source) for name, source in _without_training(foils, warnings)}
    for source in () if isinstance(foils, Mapping) else _listed(foils):
        if isinstance(source, str) and "=" in source and not Path(source).expanduser().exists():
            name, _, place = source.partition("=")
            named.setdefault(name, []).append(place)
        else:
            named.setdefault(None, []).append(source)
    if not named or not all(named.values()):
        raise InputError("foils is empty. Name one path or more, or leave it out for drawn sets.")
    if any(name is not None and not name.strip() for name in named):
        raise InputError("A benchmark in foils has an empty name. Write NAME=PATH.")
    return named


def _without_training(
    foils: Mapping[Any, object], warnings: list[str], prefix: str = ""
) -> Iterator[tuple[str, object]]:
    """Each name and source. A Hugging Face data set gives its splits, but not that for training."""
    training = training_splits(list(map(str, foils))) if has_splits(foils) else set()
    for name, source in foils.items():
        if str(name) in training:
            warnings.append(
                f'The split "{prefix}{name}" is for training, and was left out. To score it, pass '
                "it by itself."
            )
        elif isinstance(source, Mapping) and has_splits(source):
            yield from _without_training(source, warnings, f"{prefix}{name}/")
        else:
            yield f"{prefix}{name}", source


def _listed(value: object) -> list[object]:
    def is_source(source: object) -> bool:
        return isinstance(source, str | os.PathLike) or is_table(source)

    sources = list(value) if isinstance(value, Iterable) and not is_source(value) else [value]
    if is_table(sources):  # Rows that came one by one.
        return [sources]
    for source in sources:
        if not is_source(source):
            raise InputError(
                f"foils has a {type(source).__name__}. It takes paths, a polars or pandas frame, a "
                "list of dicts, a Hugging Face data set, or a dict of names and these."
            )
    return sources


def _check_columns(columns: Mapping[str, str], sets: Sequence[Found]) -> None:
    used = {name for found in sets for name in found.file.renamed}
    if unused := [f"{ours}={theirs}" for ours, theirs in columns.items() if theirs not in used]:
        raise InputError(f"--columns {unused[0]}: no table of your own has that second column.")
