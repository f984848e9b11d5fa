"""Estimates as result rows."""

import math
from collections.abc import Callable, Iterator, Sequence

from hubspoke.errors import InputError
from hubspoke.measures.estimates import Estimate
from hubspoke.measures.intervals import Comparison, Interval, Margins, holm, interval
from hubspoke.measures.sample_size import size_that_settles
from hubspoke.progress import note
from hubspoke.runs.results import Row

_Correction = Callable[[Sequence[Estimate]], list[Comparison]]
_RANGES: dict[str | None, tuple[float, float]] = {
    **dict.fromkeys(("rsa", "cka", "vision_lead"), (-1, 1)),
    "variance": (0, 1),
    "mean_rank": (1, math.inf),
}
"""What an interval cannot leave, by its analysis, or in retrieval by its metric."""


def score_rows(label: Row, estimate: Estimate, seeds: Sequence[int] = ()) -> Iterator[Row]:
    """Yields an estimate's row over photos and seeds, then a row for each of `seeds`.

    A measure that is undefined on these items has no row.
    """
    if math.isnan(estimate.value):
        return
    yield _filled(label, estimate, interval(estimate))
    for index, seed in enumerate(seeds):
        of_seed = estimate.seed(index)
        yield _filled(label._replace(seed=seed), of_seed, interval(of_seed))


def difference_rows(
    family: Sequence[tuple[Row, Estimate]],
    *,
    margins: Margins | None = None,
    correct: _Correction = holm,
) -> Iterator[Row]:
    """A row for each difference of a family, corrected for their number.

    Given `margins`, one that stays open also gets rows for the data that would settle it.
    """
    comparisons = correct([difference for _, difference in family])
    for (label, difference), (bounds, p, alpha) in zip(family, comparisons, strict=True):
        yield _filled(label, difference, bounds)._replace(p=p)
        if margins is None or bounds is None or margins.side(bounds) is not None:
            continue
        if size := size_that_settles(difference, alpha=alpha, margins=margins):
            seeds, clusters = difference.influence.shape
            yield label._replace(analysis="growth_needed", value=size.clusters / clusters)
            if size.seeds > seeds:
                yield label._replace(analysis="seeds_needed", value=size.seeds)


def where_defined(name: str, rows: Iterator[Row]) -> Iterator[Row]:
    """Yields `rows`. If a space has no structure, it prints a note and yields none."""
    try:
        yield from list(rows)
    except InputError as error:
        note(f"{name}: not measured. {error}")


def _filled(label: Row, estimate: Estimate, bounds: Interval | None) -> Row:
    measure = label.metric if label.analysis == "retrieval" else label.analysis
    if bounds and measure in _RANGES:
        least, most = _RANGES[measure]
        value = estimate.value
        bounds = Interval(min(max(bounds.low, least), value), max(min(bounds.high, most), value))
    low, high = (float(bounds.low), float(bounds.high)) if bounds else (None, None)
    return label._replace(value=estimate.value, low=low, high=high, n=estimate.n)
