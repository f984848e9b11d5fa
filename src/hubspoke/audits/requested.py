"""The sets that an audit is asked for: in files, in memory, or else drawn."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from hubspoke.cache.stages import frame_digest
from hubspoke.data.account import Account, Marks, leave_out
from hubspoke.data.sets.catalogue import Found, foil_files, read_files, read_sets, recognise
from hubspoke.data.sets.cells import Given
from hubspoke.data.sets.drawn import drawn_sets
from hubspoke.data.sets.format import Contents
from hubspoke.data.sets.held_out import held_out, training_splits
from hubspoke.data.sets.memory import TableSource, has_splits, is_table
from hubspoke.data.sets.naming import check_names, families, unique_names
from hubspoke.errors import InputError
from hubspoke.files import file_digest
from hubspoke.runs.names import MEAN_OVER_PAIRS, MEAN_OVER_SETS

_RESERVED = MEAN_OVER_SETS, MEAN_OVER_PAIRS


@dataclass(frozen=True)
class Requested:
    name: str
    family: str
    contents: Contents
    given: Mapping[str, Given]
    """Its photos that need no search."""
    account: Account
    file: Path | None = None
    is_own_table: bool = False

    def without(self, marks: Marks, reason: str) -> "Requested":
        """Leaves out each item that has a marked row, and counts it under the reason."""
        rows, account = leave_out(self.contents.rows, self.account, marks, reason)
        return replace(self, contents=replace(self.contents, rows=rows), account=account)


@dataclass
class LoadedSets:
    sets: list[Requested] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    checksums: dict[str, str] = field(default_factory=dict)


def read_request(foils: object, columns: Mapping[str, str], *, has_images: bool) -> LoadedSets:
    """`foils` is as `hubspoke.audit` takes it. `has_images` says if folders of photos are named."""
    request = LoadedSets()
    if foils is None:
        sets, photos = drawn_sets()
        request.sets = [
            Requested(f"drawn/{name}", "drawn", contents, photos, Account.of(contents.rows))
            for name, contents in sets.items()
        ]
        return request
    found: list[Found] = []
    names: list[str] = []
    owners: list[str] = []
    for name, sources in _by_name(foils, request.warnings).items():
        read = _read(name, sources, columns, request, has_images=has_images)
        for stem, own in zip(unique_names(read, reserved=_RESERVED), read, strict=True):
            # A table in memory has the benchmark's name already.
            is_bare = name is None or isinstance(own.file, TableSource)
            names.append(stem if is_bare else f"{name}/{stem}")
        owners += families(read) if name is None else [name] * len(read)
        found += read
    check_names(names, found, _RESERVED)
    _check_columns(columns, found)
    for name, family, own in zip(names, owners, found, strict=True):
        path = None if isinstance(own.file, TableSource) else own.file.path
        is_own = own.format.title is None
        account = Account.of(own.contents.rows, own.contents.left_out)
        rows, account, warnings = held_out(own.contents.rows, account, name)
        contents = replace(own.contents, rows=rows, warnings=[*warnings, *own.contents.warnings])
        request.sets.append(
            Requested(name, family, contents, own.file.given, account, path, is_own)
        )
    return request


def _read(
    name: str | None,
    sources: Sequence[object],
    columns: Mapping[str, str],
    request: LoadedSets,
    *,
    has_images: bool,
) -> list[Found]:
    places = [Path(own).expanduser() for own in sources if isinstance(own, str | os.PathLike)]
    found, warnings = read_files(places, columns)
    request.warnings += warnings
    request.checksums |= {str(path.resolve()): file_digest(path) for path in foil_files(places)}
    if len(tables := list(filter(is_table, sources))) > 1:
        raise InputError("foils has several tables with no name. Pass a dict of names and tables.")
    for table in tables:
        stem = name or "foils"
        file = TableSource(stem, table, search_here=not has_images)
        sets = read_sets(file, recognise(file, columns), stem)
        request.checksums |= {own.stem: frame_digest(own.contents.rows) for own in sets}
        found += sets
    return found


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
    def is_source(own: object) -> bool:
        return isinstance(own, str | os.PathLike) or is_table(own)

    sources = list(value) if isinstance(value, Iterable) and not is_source(value) else [value]
    if is_table(sources):  # Rows that came one by one.
        return [sources]
    for own in sources:
        if not is_source(own):
            raise InputError(
                f"foils has a {type(own).__name__}. It takes paths, a polars or pandas frame, a "
                "list of dicts, a Hugging Face data set, or a dict of names and these."
            )
    return sources


def _check_columns(columns: Mapping[str, str], found: Sequence[Found]) -> None:
    used = {name for own in found for name in own.file.renamed}
    if unused := [f"{ours}={theirs}" for ours, theirs in columns.items() if theirs not in used]:
        raise InputError(f"--columns {unused[0]}: no table of your own has that second column.")
