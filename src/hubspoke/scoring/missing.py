"""Scores that a model could not give. Their items are left out for every model, with the reason."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from hubspoke.data.benchmark import Items
from hubspoke.data.records import can_be_scored
from hubspoke.errors import InputError
from hubspoke.measures.spaces import Integers
from hubspoke.queries.query import Answer


class MissingScoresError(InputError):
    """A caller that can go on with fewer items plans again, on those that `remaining` gives."""

    def __init__(self, model: str, rows: Mapping[str, Integers]) -> None:
        """`rows` has the rows with no score, by reason."""
        super().__init__(f"{model} gave no score for too many items: {', '.join(rows)}.")
        self._model, self._rows = model, rows

    def at(self, places: Integers) -> "MissingScoresError":
        """The same error about larger items, among whose rows these items' rows have `places`."""
        moved = {reason: places[rows] for reason, rows in self._rows.items()}
        return MissingScoresError(self._model, moved)

    def remaining(self, items: Items) -> Items:
        """The judged benchmarks without those items. Raises itself if that does not help."""
        benchmarks = []
        for whole in items.judged:
            # The column goes with the rows, as some of them are left out.
            marked = whole.rows.with_columns(place=items.rows_of(whole.name))
            benchmark = replace(whole, rows=marked)
            for reason, rows in self._rows.items():
                marks = benchmark.rows["place"].is_in(rows.tolist())
                benchmark = benchmark.without(marks, f"with no score from {self._model} ({reason})")
            if not can_be_scored(benchmark.rows):
                raise self
            benchmarks.append(replace(benchmark, rows=benchmark.rows.drop("place")))
        if all(len(a.rows) == len(b.rows) for a, b in zip(benchmarks, items.judged, strict=True)):
            raise self
        return Items(benchmarks)


def require_scores(model: str, answer: Answer, photos: Integers, texts: Integers) -> None:
    """A row is at fault if its own pairing has no score. Failing any such row, its text is."""
    if "missing" not in answer or not (is_missing := answer["missing"] != "").any():
        return
    if (is_plain := is_missing & (photos == texts)).any():
        is_missing = is_plain
    reasons, rows = answer["missing"][is_missing], texts[is_missing]
    raise MissingScoresError(model, {str(why): rows[reasons == why] for why in np.unique(reasons)})
