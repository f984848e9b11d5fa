"""The table of `predictions.parquet`."""

import polars as pl

from hubspoke.data.asking import LETTERS
from hubspoke.data.benchmark import Benchmark, Items
from hubspoke.measures.shapes.shape import WITH_FOILS
from hubspoke.runs.cards import Cards
from hubspoke.scoring.needs import Predictions


def as_table(predictions: Predictions, items: Items, cards: Cards) -> pl.LazyFrame:
    """A row for each model, seed, condition and caption that has a logit."""
    parts, described = (
        [],
        {name: _described(benchmark) for name, benchmark in items.benchmarks.items()},
    )
    for key, logits in predictions.items():
        labels = [pl.lit(label, pl.String).alias(name) for name, label in key._asdict().items()]
        rows, has_foils = (
            described[key.dataset],
            items.benchmarks[key.dataset].shape.asks in WITH_FOILS,
        )
        threshold = cards.model(key.model).threshold if has_foils else 0
        for seed, of_seed in zip(cards.model(key.model).seeds or [None], logits, strict=True):
            part = rows.select(
                *labels,
                pl.lit(seed, pl.Int64).alias("seed"),
                *("photo", "pair", "caption", "foiled"),
                pl.Series("logit", of_seed),
                *("item", "group", "id"),
                pl.Series("score", threshold - of_seed),
                pl.int_range(pl.len(), dtype=pl.Int64).alias("row"),
                pl.col("^(rotation|letter)$"),
            )
            parts.append(part.drop_nans("logit"))
    return pl.concat(parts, how="diagonal")


def _described(benchmark: Benchmark) -> pl.LazyFrame:
    """Returns a benchmark's rows with their item's number and id. Derived foils have no id."""
    rows = benchmark.rows
    item = pl.Series(benchmark.shape.item_of_rows(), dtype=pl.Int64).replace(-1, None)
    ids = rows["id"] if "id" in rows.columns else pl.lit(None, pl.String)
    if "letter" in rows.columns:
        item = rows["question"]
        rows = rows.with_columns(pl.col("letter").replace_strict(dict(enumerate(LETTERS))))
    return rows.with_columns(item=item, id=ids).lazy()
