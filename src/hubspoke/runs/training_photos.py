"""The photos that a study's hubs were trained on, so that an audit of one can count them."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

import polars as pl

from hubspoke.data.reading import reading
from hubspoke.data.tables import load_table
from hubspoke.runs.results import write_csv

_FILE = "training_photos.csv"


class TrainingPhotos(NamedTuple):
    names: Collection[str]
    digests: Collection[str] = ()
    """The SHA-256 of each. Where these are known, a name alone proves nothing."""


def save_training_photos(folder: Path, digests: Mapping[str, str]) -> None:
    rows = pl.DataFrame(sorted(digests.items()), schema=["image", "sha256"], orient="row")
    write_csv(rows, folder / _FILE)


def read_training_photos(folder: Path) -> TrainingPhotos | None:
    """Returns a study's training photos, or None. An older folder gives only the foils' names."""
    if (path := folder / _FILE).exists():
        with reading(path, "a run's training photos"):
            rows = [row for _, row in load_table(path, ("image", "sha256"))]
        return TrainingPhotos({row["image"] for row in rows}, {row["sha256"] for row in rows})
    if not (path := folder / "foils.csv").exists():
        return None
    with reading(path, "a run's foils"):
        rows = [row for _, row in load_table(path, ("image", "split"))]
    return TrainingPhotos({row["image"] for row in rows if row["split"] != "test"})
