"""A benchmark, and the rows of several benchmarks as a model gets them."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hubspoke.data.account import Account, Marks, leave_out
from hubspoke.data.images.photo import Photo
from hubspoke.files import stream
from hubspoke.measures.shapes.foils import shape_of
from hubspoke.measures.shapes.options import MultipleChoice
from hubspoke.measures.shapes.shape import JUDGED_TEXTS, Shape
from hubspoke.measures.spaces import Integers

SetRole = Literal["judged", "unfiltered", "diagnostic", "boxes"]
"""Only a judged benchmark gets controls and verdicts. The others are a study's further tests,
and an audit's box tests."""
Stop = Literal["settled", "budget", "default", "end"]
"""Why a set's rounds stopped: every grade was settled, the time ran out, a generative model
reached its default limit, or no item was left."""
DRAWN = "drawn"
"""The family of the built-in sets, and what stands for them among `foils`."""


@dataclass(frozen=True)
class Benchmark:
    name: str
    rows: pl.DataFrame
    """The columns of `records.Caption`, and the `cluster` of each row's photo. Questions that
    need an answer also have those of `question_rows.as_asked`."""
    photos: Mapping[str, Photo]
    """By the names in `rows`."""
    role: SetRole = "judged"
    kind: type[Shape] | None = None
    """With none, it has pairs or lone captions, whichever most of its rows are."""
    family: str = ""
    """Sets are averaged only with those of their family, such as SugarCrepe's seven."""
    account: Account | None = None
    """With none, every item that it was made of is in `rows`."""
    skill: str | None = None
    """The one skill that it tests, such as "binding", if that is known."""
    tests: str = ""
    """A sentence on what it tests."""
    class_texts: tuple[tuple[str, ...], ...] = ()
    """Each class's name in each template, if it is a set of classes."""
    looks: int = 1
    """At how many sizes rounds could have stopped it. A grade's 5% is shared among them."""
    stopped: Stop | None = None
    """None unless it was scored in rounds."""

    def without(self, marks: Marks, reason: str) -> "Benchmark":
        """Leaves out each item that has a marked row, and counts it under the reason."""
        rows, account = leave_out(self.rows, self.account or Account.of(self.rows), marks, reason)
        return replace(self, rows=rows, account=account)

    @cached_property
    def shape(self) -> Shape:
        return shape_of_rows(self.rows, self.kind)

    @cached_property
    def turns(self) -> Integers:
        """Each row's cluster, numbered in the order in which rounds take them.

        The order is by a hash, so it is the same in any part of the set, and in any other set.
        """
        names = sorted(set(self.rows["cluster"]), key=lambda name: stream("rounds", name))
        turns = self.rows["cluster"].replace_strict(names, range(len(names)), return_dtype=pl.Int64)
        return turns.to_numpy()


def shape_of_rows(rows: pl.DataFrame, kind: type[Shape] | None = None) -> Shape:
    def numbers(column: str) -> Integers:
        return rows[column].fill_null(-1).to_numpy()

    clusters = np.unique(rows["cluster"].to_list(), return_inverse=True)[1]
    labels = rows["foiled"].to_numpy(), clusters, numbers("pair")
    if kind is None:
        return shape_of(*labels)
    columns = {field.name: field.name for field in fields(kind) if field.kw_only}
    if issubclass(kind, MultipleChoice):
        columns["item"] = "question"
    further: dict[str, Any] = {name: numbers(column) for name, column in columns.items()}
    return kind(*labels, **further)


class Items:
    """The rows of some benchmarks, end to end, so that what they share is encoded once.

    Attributes:
        benchmarks: by name.
        photos: the distinct photos, in the order of their digests.
        texts: the distinct captions.
        photo_of: for each row, its place in `photos`.
        text_of: for each row, its place in `texts`.
        is_question: for each row, whether its text is a yes/no question.
    """

    def __init__(self, benchmarks: Iterable[Benchmark]) -> None:
        self.benchmarks = {benchmark.name: benchmark for benchmark in benchmarks}
        photos: list[Photo] = []
        captions: list[str] = []
        self._rows: dict[str, Integers] = {}
        for name, benchmark in self.benchmarks.items():
            self._rows[name] = len(photos) + np.arange(len(benchmark.rows))
            photos += [benchmark.photos[photo] for photo in benchmark.rows["photo"]]
            captions += benchmark.rows["caption"].to_list()
        by_digest = {photo.digest: photo for photo in photos}
        digests, self.photo_of = _numbered([photo.digest for photo in photos])
        self.photos = [by_digest[digest] for digest in digests]
        self.texts, self.text_of = _numbered(captions)

    @cached_property
    def is_question(self) -> NDArray[np.bool_]:
        return self.asking("question")

    def asking(self, *kinds: str) -> NDArray[np.bool_]:
        """Marks the rows of the sets whose `Shape.asks` is one of these."""
        sets = self.benchmarks.values()
        return np.concatenate([np.full(len(s.rows), s.shape.asks in kinds) for s in sets])

    @cached_property
    def requests(self) -> tuple[list[str], Integers]:
        """As `texts` and `text_of`, for what is asked in the rows that need an answer."""
        return _numbered(self.column("request").cast(pl.String).fill_null("").to_list())

    def column(self, name: str) -> pl.Series:
        """A column of all the rows. It is null in the sets that lack it."""
        frames = (benchmark.rows for benchmark in self.benchmarks.values())
        parts = [
            rows.get_column(name, default=pl.Series(name, [None] * len(rows))) for rows in frames
        ]
        return pl.concat([part.to_frame() for part in parts], how="vertical_relaxed").to_series()

    def benchmark_of(self, row: int) -> Benchmark:
        return next(self.benchmarks[n] for n, rows in self._rows.items() if row <= rows[-1])

    def rows_of(self, benchmark: str) -> Integers:
        return self._rows[benchmark]

    @property
    def judged(self) -> list[Benchmark]:
        return [benchmark for benchmark in self.benchmarks.values() if benchmark.role == "judged"]

    @property
    def inspected(self) -> list[Benchmark]:
        """The judged sets on which a model is looked into: those of texts that it only judges."""
        return [benchmark for benchmark in self.judged if benchmark.shape.asks in JUDGED_TEXTS]

    def without(self, names: Collection[str]) -> "Items":
        """These items without some sets."""
        kept = [benchmark for name, benchmark in self.benchmarks.items() if name not in names]
        return self if len(kept) == len(self.benchmarks) else Items(kept)


def _numbered(names: list[str]) -> tuple[list[str], Integers]:
    """The distinct names in order, and each name's place among them."""
    places = {name: place for place, name in enumerate(sorted(set(names)))}
    return list(places), np.array([places[name] for name in names], np.int64)
