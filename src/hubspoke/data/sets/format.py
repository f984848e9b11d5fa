"""What the module of a benchmark format offers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from hubspoke.data.sets.source import SetFile
from hubspoke.measures.shapes.shape import Shape


@dataclass(frozen=True)
class Contents:
    rows: pl.DataFrame
    """From `records.foil_set`, or from a function of `items`."""
    warnings: Sequence[str] = ()
    kind: type[Shape] | None = None
    """With none, it has pairs or lone captions."""
    scenes: Mapping[str, str] = field(default_factory=dict)
    """For photos that are not independent of each other: what they have in common."""
    aspects: Mapping[str, float] = field(default_factory=dict)
    """The width over the height that a photo's annotations assume."""
    other_suffix: str | None = None
    """Tried for a photo that is not found under its own name."""
    left_out: Mapping[str, int] = field(default_factory=dict)
    """How many of the file's items got no rows, by reason."""
    class_texts: tuple[tuple[str, ...], ...] = ()
    has_categories: bool = False
    """Whether its groups are kinds of question, which unlike a user's groups are no clusters."""
    skill: str | None = None
    tests: str = ""
    """The one skill that it tests, if that is known, and a sentence on what it tests."""


Read = Callable[[SetFile], Contents | Mapping[str, Contents]]
"""Gives a file's set, or each of its sets by name. The name "" stands for the file's own."""


@dataclass(frozen=True)
class Format:
    title: str | None
    """Its name in messages, if it is a published benchmark."""
    recognises: Callable[[SetFile], bool]
    read: Read
    columns: tuple[str, ...] = ()
    """Those that it needs. They find a CSV file's header, and the layout nearest to a file."""
    stem: str | None = None
    """The name of sets that are derived from a file. Such a file is read only if it is named."""


def with_columns(
    title: str | None,
    columns: str | tuple[str, ...],
    read: Read,
    *,
    only_if: Callable[[SetFile], bool] = bool,
) -> Format:
    """The format of a table that has these columns, which may be written with spaces between.

    `only_if` is a further test, for columns that users' own tables may well have too.
    """
    names = tuple(columns.split()) if isinstance(columns, str) else columns
    return Format(title, lambda file: file.has_columns(*names) and only_if(file), read, names)
