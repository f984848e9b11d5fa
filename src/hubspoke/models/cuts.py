"""Texts that are one input to a model, as two are that differ only beyond its token limit."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hubspoke.data.benchmark import Items
from hubspoke.measures.spaces import Integers
from hubspoke.models.model import ModelInfo
from hubspoke.spokes.tokens import kept_tokens_of


def first_alike(model: ModelInfo, items: Items) -> Integers:
    """For each row, the first whose text the model reads as the same tokens.

    Scoring that row in its place makes the two tie exactly, whatever batches they would be in.
    """
    if (tokens := kept_tokens_of(model.text_reader, items.texts)) is None:
        return np.arange(len(items.text_of))
    numbers: dict[bytes, int] = {}
    of_texts = np.array([numbers.setdefault(ids, len(numbers)) for ids in tokens])
    inputs = 2 * of_texts[items.text_of] + items.is_question
    _, first, places = np.unique(inputs, return_index=True, return_inverse=True)
    return np.asarray(first[places], np.int64)


def foils_cut_to_ties(
    items: Items, dataset: str, alike: Integers, too_long: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """For each foil of a set: does the token limit make it one input with a true caption?

    The two must have one photo. `alike` is from `first_alike`, and `too_long` has a value for each
    of `items.texts`.
    """
    rows, foiled = items.rows_of(dataset), items.benchmarks[dataset].shape.foiled
    table = pl.DataFrame(
        {
            "photo": items.photo_of[rows],
            "input": alike[rows],
            "text": items.text_of[rows],
            "is_cut": too_long[items.text_of[rows]],
            "is_true": ~foiled,
        }
    )
    is_tied = pl.col("is_true").any() & pl.col("is_cut").any() & (pl.col("text").n_unique() > 1)
    return table.select(is_tied.over("photo", "input")).to_series().to_numpy()[foiled]
