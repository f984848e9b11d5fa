"""What the module of a benchmark format offers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from hubspoke.data.captions import foiled_word
from hubspoke.data.photos import photo_key
from hubspoke.data.reading import load_json
from hubspoke.data.records import Caption


@dataclass(frozen=True)
class SetFile:
    """A file that may hold a benchmark. It is parsed once, however many formats look at it."""

    path: Path

    @property
    def is_json(self) -> bool:
        return self.path.suffix.lower() == ".json"

    @cached_property
    def json(self) -> Any:
        """Its content, or None if it is no JSON file."""
        return load_json(self.path) if self.is_json else None

    def has_items_with(self, *keys: str) -> bool:
        """Whether it is a JSON object of items, the first of which has these keys."""
        first = next(iter(self.json.values()), None) if isinstance(self.json, dict) else None
        return isinstance(first, dict) and set(keys) <= set(first)


class Contents(NamedTuple):
    rows: pl.DataFrame
    """From `records.foil_set`."""
    warnings: Sequence[str] = ()


@dataclass(frozen=True)
class Format:
    title: str | None
    """Its name in messages, if it is a published benchmark."""
    recognises: Callable[[SetFile], bool]
    read: Callable[[SetFile], Contents]


def caption_and_foil(image: str, caption: str, foil: str) -> list[Caption]:
    photo = photo_key(image)
    return [
        Caption(photo, caption, foiled=False),
        Caption(photo, foil, foiled=True, word=foiled_word(caption, foil)),
    ]
