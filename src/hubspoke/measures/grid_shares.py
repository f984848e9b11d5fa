"""Splits the variance of a grid of photos by texts into vision, language and interaction."""

import numpy as np

from hubspoke.measures.estimates import Estimate, from_jackknife
from hubspoke.measures.spaces import Floats, Reals


def grid_shares(grid: Reals) -> list[Estimate] | None:
    """The three shares, from (photos, texts, dims) with as many of each. None if nothing varies.

    They come from mean squares, and so do not depend on the grid's size. The jackknife leaves out
    each photo together with the text of its number.
    """
    cells = grid - grid.mean(axis=(0, 1), dtype=np.float64)
    n, squares = len(cells), np.square(cells).sum(axis=2)
    if squares.mean() <= 1e-12 * np.square(grid, dtype=np.float64).sum(axis=2).mean():
        return None
    rows, columns = cells.sum(axis=1), cells.sum(axis=0)
    parts = [_variances(rows, columns, squares.sum())]
    for item in range(n):
        kept = np.arange(n) != item
        rows_without, columns_without = rows - cells[:, item], columns - cells[item]
        parts.append(
            _variances(rows_without[kept], columns_without[kept], squares[kept][:, kept].sum())
        )
    variances = np.array(parts)
    shares = variances / np.maximum(variances.sum(axis=1, keepdims=True), 1e-300)
    return [from_jackknife(share[None], n) for share in shares.T]


def _variances(rows: Floats, columns: Floats, squares: float) -> Floats:
    """Returns the three variances, from the row sums, the column sums and the sum of squares."""
    n = len(rows)
    of_mean = np.square(rows.sum(axis=0)).sum() / n**2
    photos, texts = (np.square(sums).sum() / n - of_mean for sums in (rows, columns))
    rest = (squares - of_mean - photos - texts) / (n - 1) ** 2
    return np.maximum([(photos / (n - 1) - rest) / n, (texts / (n - 1) - rest) / n, rest], 0)
