"""The additive projection of a model's scores, in which rounding makes no tie and breaks none."""

import itertools
from collections.abc import Iterator

import numpy as np

from hubspoke.measures.interventions import Pairings
from hubspoke.measures.spaces import Floats, Integers
from hubspoke.measures.thresholds import shifted


def additive_pairings(rows: int, references: Integers) -> Iterator[Pairings]:
    """The rows as they are. Then each reference's photo with every text, and the reverse."""
    every = np.arange(rows)
    yield every, every
    for reference in references:
        fixed = np.full_like(every, reference)
        yield fixed, every
        yield every, fixed


def additive_projection(
    logits: Iterator[Floats], clusters: Integers, references: Integers
) -> Floats:
    """EMAP (Hessel and Lee 2020): each row's text mean + photo mean - grand mean.

    The means run over the reference rows, each of a different cluster, but for the one of
    the row's own cluster: its own photo would leak the answer into so small a sample. The grand
    mean leaves out the same. A model that is additive but for rounding is its own projection.

    `logits` has those of each of the `additive_pairings`, with any read-outs on an axis before.
    """
    plain = np.asarray(next(logits), np.float64)
    of_texts, of_photos, counts, columns = _Sum(), _Sum(), np.zeros(len(clusters)), []
    is_additive, precision = np.ones(plain.shape[:-1], bool), _precision(plain)
    for reference in references:
        other = clusters != clusters[reference]
        with_its_photo, with_its_text = next(logits), next(logits)
        of_texts.add(other * with_its_photo)
        of_photos.add(other * with_its_text)
        counts += other
        columns.append(with_its_photo[..., references])
        corners = plain, with_its_photo, with_its_text, plain[..., [reference]]
        interaction = (corners[0] - corners[1]) - (corners[2] - corners[3])
        is_additive &= (np.abs(interaction) <= precision * sum(map(np.abs, corners))).all(axis=-1)
    among = np.stack(columns, axis=-1) * ~np.eye(len(references), dtype=bool)
    grand_sums = np.zeros(plain.shape) + among.sum(axis=(-1, -2))[..., None]
    left_out = among.sum(axis=-1) + among.sum(axis=-2)
    for index, reference in enumerate(references):
        grand_sums[..., clusters == clusters[reference]] -= left_out[..., index, None]
    texts, photos, grand = of_texts.total, of_photos.total, grand_sums / (counts * (counts - 1))
    projected = (texts + photos) / counts - grand
    for place in np.ndindex(plain.shape[:-1]):
        _untie(projected[place], (texts / counts)[place], (photos / counts - grand)[place])
    return np.where(is_additive[..., None], plain, projected)


class _Sum:
    """A running sum that carries its rounding errors, so the order of its terms plays no part."""

    def __init__(self) -> None:
        self._rounded, self._errors = np.zeros(1), np.zeros(1)

    def add(self, terms: Floats) -> None:
        before, self._rounded = self._rounded, self._rounded + terms
        taken = self._rounded - before
        self._errors = self._errors + ((before - (self._rounded - taken)) + (terms - taken))

    @property
    def total(self) -> Floats:
        return self._rounded + self._errors


def _precision(logits: Floats) -> float:
    """The relative error that rounding leaves in these, which may have been float32."""
    with np.errstate(over="ignore", under="ignore"):
        is_single = bool((logits.astype(np.float32) == logits).all())
    return float(np.finfo(np.float32).eps if is_single else 4 * np.finfo(np.float64).eps)


def _untie(sums: Floats, texts: Floats, photos: Floats) -> None:
    """Gives tiny text terms their order again, where a photo's large term has swallowed them."""
    order = np.lexsort((texts, photos))
    is_same_photo = np.diff(photos[order]) == 0
    is_swallowed = is_same_photo & (np.diff(sums[order]) == 0) & (np.diff(texts[order]) > 0)
    if is_swallowed.any():
        edges = [0, *(np.flatnonzero(~is_same_photo) + 1), len(order)]
        for start, stop in itertools.pairwise(edges):
            if is_swallowed[start : stop - 1].any():
                rows = order[start:stop]
                sums[rows] = shifted(texts[rows], photos[rows[0]])
