"""Sends a study's photos, boxes and texts through its spokes."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from hubspoke.cache.on_disk import in_parts
from hubspoke.cache.store import FeatureStore, Store
from hubspoke.data.records import Box
from hubspoke.errors import InputError
from hubspoke.files import cache_dir, digest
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


@contextmanager
def spill_files(folder: Path) -> Iterator[tuple[Path, Path]]:
    """Places for the photos' and the texts' vectors, for as long as a run holds this folder.

    They are in the cache, which workers see. A killed run's are written over when it is resumed.
    """
    vision, language = (
        cache_dir() / "features" / f".{digest(str(folder.resolve()), side)}.tmp" for side in (0, 1)
    )
    try:
        yield vision, language
    finally:
        for path in (vision, language):
            with suppress(OSError):
                path.unlink()


def extract_all(
    spokes: Spokes, data: StudyData, spills: tuple[Path, Path], pool: "RayPool | None" = None
) -> tuple[Features[str | Box], Features[str]]:
    def encode(
        store: Store[Input], inputs: Mapping[Name, tuple[str, Input]], spill: Path, description: str
    ) -> Features[Name]:
        if pool and isinstance(store, FeatureStore):
            pool.fill(store, store.shards_of(store.lacking(dict(inputs.values()))), description)
        features = extract(store, inputs, description=description, spill=spill)
        matrix, first = features.matrix, features.matrix[:1]
        if len(matrix) > 1 and all((part == first).all() for part in in_parts(matrix)):
            raise InputError(
                f"{store.spoke.identity['model']} gives all its inputs the same vector, so a hub "
                "could learn nothing from it. Check its weights, or how its vectors were saved."
            )
        return features

    # The language model loads lazily. Texts go first, so that a bad one fails early.
    language = encode(spokes.language, text_inputs(data.texts()), spills[1], "Encoding texts")
    photos = photo_inputs(data.photos_and_crops())
    return encode(spokes.vision, photos, spills[0], "Encoding photos and boxes"), language
