"""Finished audits as they are stored, and the items that several of them share."""

import base64
import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image

from hubspoke.data.account import Account, count_items, item_numbers
from hubspoke.data.benchmark import Benchmark
from hubspoke.data.images.photo import PhotoFile
from hubspoke.data.reading import reading
from hubspoke.data.records import can_be_scored
from hubspoke.data.tables import FORMULA
from hubspoke.errors import InputError
from hubspoke.measures.shapes.all_shapes import SHAPES
from hubspoke.measures.spaces import Integers
from hubspoke.runs import scored_items
from hubspoke.runs.examples_file import read_examples
from hubspoke.runs.snapshot import read_run

_ASKED = "digest", "caption", "foiled", "request", "answers", "classes", "is_photo"


class StoredAudit:
    def __init__(self, folder: Path) -> None:
        self.folder, self.stored = folder, read_run(folder)
        if self.stored.manifest["job"] != "audit":
            raise InputError(f"{folder} is a study. Audit its hubs, and compare those audits.")
        if not (folder / scored_items.FILE).exists():
            raise InputError(
                f"{folder} was made before audits stored their items, so they cannot be matched. "
                "Run that audit again."
            )
        with self._reading(scored_items.FILE) as path:
            self.sets = scored_items.read_items(path)
        with self._reading("predictions.parquet") as path:
            columns = ["model", "dataset", "condition", "seed", "row", "logit"]
            self.predictions = pl.read_parquet(path, columns=columns, glob=False)

    @cached_property
    def answers(self) -> pl.DataFrame:
        with self._reading("answers.csv") as path:
            table = pl.read_csv(path.read_bytes(), infer_schema=False)
        return table.with_columns(pl.all().str.replace(f"^'{FORMULA}", "$1").fill_null(""))

    @contextmanager
    def _reading(self, name: str) -> Iterator[Path]:
        path = self.stored.folder / name
        with self.stored.unchanged(path), reading(path, "a run's file", limit=None):
            yield path


@dataclass(frozen=True)
class _ShownPhoto:
    """A photo for the report alone: its file if that is unchanged, or else any thumbnail of it."""

    digest: str
    path: str | None
    thumbnail: str | None

    def open(self) -> Image.Image:
        if self.path:
            with suppress(InputError):
                return PhotoFile(Path(self.path), self.digest).open()
        if self.thumbnail:
            return Image.open(io.BytesIO(base64.b64decode(self.thumbnail))).convert("RGB")
        return Image.new("RGB", (64, 64), "lightgrey")


def shared_sets(audits: Sequence[StoredAudit]) -> Iterator[tuple[Benchmark, list[Integers]]]:
    """Each set that all the audits have, on the items that they share, with its rows in each."""
    thumbnails: dict[str, str] = {}
    for audit in audits:
        by_name = read_examples(audit.folder).thumbnails
        for rows in audit.sets.values():
            shown = rows.filter(pl.col("photo").is_in(list(by_name))).select("digest", "photo")
            thumbnails |= {digest: by_name[name] for digest, name in shown.unique().rows()}
    for name, rows in audits[0].sets.items():
        if any(name not in a.sets or a.sets[name]["shape"][0] != rows["shape"][0] for a in audits):
            continue
        keyed = [_rows_by_item(audit.sets[name]) for audit in audits]
        shared = [key for key in keyed[0] if all(key in others for others in keyed)]
        # A rank is among all of a set's photos, so a part of them would give other ranks.
        is_whole = all(len(of_audit) == len(shared) for of_audit in keyed)
        if shared and (is_whole or rows["shape"][0] != "Retrieval"):
            places = [np.concatenate([of_audit[key] for key in shared]) for of_audit in keyed]
            if can_be_scored(rows[places[0]]):
                yield _benchmark(name, rows[places[0]], audits, thumbnails), places


def _rows_by_item(rows: pl.DataFrame) -> dict[tuple[str, int], list[int]]:
    """By all that a model was given of the item, and by its number among equal items."""
    asked = pl.struct(name for name in _ASKED if name in rows.columns).struct.json_encode()
    numbered = rows.select(asked=asked, item=item_numbers(rows)).with_row_index("row")
    items = numbered.group_by("item", maintain_order=True).agg(pl.col("asked").str.join(), "row")
    items = items.select("asked", pl.int_range(pl.len()).over("asked").alias("turn"), "row")
    return {(text, turn): places for text, turn, places in items.rows()}


def _benchmark(
    name: str, rows: pl.DataFrame, audits: Sequence[StoredAudit], thumbnails: Mapping[str, str]
) -> Benchmark:
    cards = [card for audit in audits for card in audit.stored.cards.sets if card.name == name]
    photos = {
        photo: _ShownPhoto(digest, path, thumbnails.get(digest))
        for photo, digest, path in rows.select("photo", "digest", "path").unique().rows()
    }
    others = max(card.items_scored or 0 for card in cards) - count_items(rows)
    return Benchmark(
        name,
        rows.drop("digest", "path", "shape"),
        photos,
        kind=SHAPES[rows["shape"][0]],
        family=cards[0].family,
        account=Account.of(rows, {"that not every audit scored": others}),
        skill=cards[0].skill,
        tests=cards[0].tests,
        looks=max(card.looks for card in cards),
    )
