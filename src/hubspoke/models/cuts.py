"""Texts that are one input to a model, as two are that differ only beyond its token limit."""

import numpy as np
from numpy.typing import NDArray

from hubspoke.data.benchmark import Items
from hubspoke.measures.shapes.ranked import Ranked
from hubspoke.measures.shapes.shape import Shape
from hubspoke.measures.spaces import Integers
from hubspoke.models.model import Model


def first_alike(model: Model, items: Items) -> Integers:
    """For each row, the first whose text the model reads as the same tokens.

    Scoring that row in its place makes the two tie exactly, whatever batches they would be in.
    """
    if (tokens := model.kept_tokens(items.texts)) is None:
        return np.arange(len(items.text_of))
    numbers: dict[bytes, int] = {}
    of_texts = np.array([numbers.setdefault(ids, len(numbers)) for ids in tokens])
    inputs = 2 * of_texts[items.text_of] + items.is_question
    _, first, places = np.unique(inputs, return_index=True, return_inverse=True)
    return np.asarray(first[places], np.int64)


def cut_to_ties(
    items: Items, dataset: str, alike: Integers, too_long: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """For each true caption and foil that are compared on one photo: are they cut to one input?

    `alike` is from `first_alike`, and `too_long` has a value for each of `items.texts`.
    """
    rows = items.rows_of(dataset)
    true, false = (rows[side] for side in _compared(items.benchmarks[dataset].shape))
    is_cut = too_long[items.text_of[true]] | too_long[items.text_of[false]]
    differ = items.text_of[true] != items.text_of[false]
    on_one_photo = items.photo_of[true] == items.photo_of[false]
    return np.asarray(is_cut & differ & on_one_photo & (alike[true] == alike[false]))


def _compared(shape: Shape) -> tuple[Integers, Integers]:
    return shape.comparisons if isinstance(shape, Ranked) else shape.pairs
