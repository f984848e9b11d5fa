"""A spoke for photos together with one for texts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from hubspoke.cache.store import Store, Work
from hubspoke.data.benchmark import Items
from hubspoke.data.images.photo import Photo
from hubspoke.errors import InputError
from hubspoke.spokes.catalogue import language_store, vision_store
from hubspoke.spokes.features import Lookup, extract, photo_inputs, text_inputs


@dataclass(frozen=True)
class Spokes:
    vision: Store[Photo]
    language: Store[str]

    @property
    def identities(self) -> dict[str, dict[str, str]]:
        return {"vision": self.vision.spoke.identity, "language": self.language.spoke.identity}

    def work(self, items: Items, prepare: Callable[[str], str] = str) -> list[Work[Any]]:
        """What `encode` will ask the stores for."""
        texts = text_inputs(map(prepare, items.texts))
        photos = photo_inputs(dict(enumerate(items.photos)))
        return [
            Work(self.language, dict(texts.values()), "Encoding texts"),
            Work(self.vision, dict(photos.values()), "Encoding photos"),
        ]

    def release(self) -> None:
        self.vision.release()
        self.language.release()

    def encode(self, items: Items, prepare: Callable[[str], str] = str) -> tuple[Lookup, Lookup]:
        """The vector of each row's photo, and that of its caption once it is prepared."""
        texts = list(map(prepare, items.texts))
        language = extract(self.language, text_inputs(texts), description="Encoding texts")
        photos = photo_inputs(dict(enumerate(items.photos)))
        vision = extract(self.vision, photos, description="Encoding photos")
        return (
            vision.lookup(items.photo_of.tolist()),
            language.lookup(texts[place] for place in items.text_of),
        )


def open_spokes(vision: str, language: str) -> Spokes:
    """Opens both spokes by name, so that a wrong name stops the run at once."""
    try:
        texts = language_store(language)
    except InputError as error:
        raise InputError(f"spokes.language: {error}") from error
    try:
        return Spokes(vision_store(vision), texts)
    except InputError as error:
        raise InputError(f"spokes.vision: {error}") from error
