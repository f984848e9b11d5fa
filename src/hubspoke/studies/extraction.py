"""Sends a study's photos, boxes and texts through its spokes."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from hubspoke.cache.store import FeatureStore, Store
from hubspoke.data.records import Box
from hubspoke.errors import InputError
from hubspoke.spokes.features import Features, Input, Name, extract, photo_inputs, text_inputs
from hubspoke.spokes.pair import Spokes
from hubspoke.studies.study_data import StudyData

if TYPE_CHECKING:
    from hubspoke.scoring.ray_pool import RayPool


def count_missing(spokes: Spokes, data: StudyData) -> tuple[int, int]:
    """How many images and texts the store still lacks."""
    return (
        len(spokes.vision.missing(dict(photo_inputs(data.photos_and_crops()).values()))),
        len(spokes.language.missing(dict(text_inputs(data.texts()).values()))),
    )


def extract_all(
    spokes: Spokes, data: StudyData, pool: "RayPool | None" = None
) -> tuple[Features[str | Box], Features[str]]:
    def encode(
        store: Store[Input], inputs: Mapping[Name, tuple[str, Input]], description: str
    ) -> Features[Name]:
        if pool and isinstance(store, FeatureStore):
            pool.fill(store, store.shards_of(store.lacking(dict(inputs.values()))), description)
        features = extract(store, inputs, description=description)
        if len(features.matrix) > 1 and not np.ptp(features.matrix, axis=0).any():
            raise InputError(
                f"{store.spoke.identity['model']} gives all its inputs the same vector, so a hub "
                "could learn nothing from it. Check its weights, or how its vectors were saved."
            )
        return features

    # The language model loads lazily. Texts go first, so that a bad one fails early.
    language = encode(spokes.language, text_inputs(data.texts()), "Encoding texts")
    photos = photo_inputs(data.photos_and_crops())
    return encode(spokes.vision, photos, "Encoding photos and boxes"), language
