"""Sends a study's photos, boxes and texts through its spokes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from hubspoke.data.photo import Photo
from hubspoke.data.records import Box
from hubspoke.errors import InputError
from hubspoke.spokes.catalogue import language_store, vision_store
from hubspoke.spokes.features import (
    Features,
    Input,
    Name,
    extract,
    photo_inputs,
    text_inputs,
)
from hubspoke.spokes.store import Store
from hubspoke.studies.settings import SpokeSettings
from hubspoke.studies.study_data import StudyData

if TYPE_CHECKING:
    from hubspoke.studies.cluster import Cluster


@dataclass(frozen=True)
class Spokes:
    vision: Store[Photo]
    language: Store[str]

    @property
    def identities(self) -> dict[str, dict[str, str]]:
        return {"vision": self.vision.spoke.identity, "language": self.language.spoke.identity}

    def missing(self, data: StudyData) -> tuple[int, int]:
        """How many images and texts the store still lacks."""
        return (
            len(self.vision.missing(dict(photo_inputs(data.photos_and_crops()).values()))),
            len(self.language.missing(dict(text_inputs(data.texts()).values()))),
        )

    def extract(
        self, data: StudyData, cluster: "Cluster | None" = None
    ) -> tuple[Features[str | Box], Features[str]]:
        def encoded(
            store: Store[Input], inputs: Mapping[Name, tuple[str, Input]], description: str
        ) -> Features[Name]:
            if cluster:
                cluster.fill(store, dict(inputs.values()), description)
            return extract(store, inputs, description=description)

        # Text goes first: its model loads lazily, and should fail before the long part.
        language = encoded(self.language, text_inputs(data.texts()), "Encoding texts")
        return encoded(
            self.vision, photo_inputs(data.photos_and_crops()), "Encoding photos and boxes"
        ), language


def open_spokes(settings: SpokeSettings) -> Spokes:
    """Finds both models, so that a wrong name stops the run at once."""
    try:
        language = language_store(settings.language)
    except InputError as error:
        raise InputError(f"spokes.language: {error}") from error
    try:
        return Spokes(vision_store(settings.vision), language)
    except InputError as error:
        raise InputError(f"spokes.vision: {error}") from error
