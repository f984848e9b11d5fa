"""`items.parquet`: the rows that an audit scored, by which `hubspoke compare` matches audits."""

from pathlib import Path

import polars as pl

from hubspoke.cache.stages import as_parquet
from hubspoke.data.benchmark import Benchmark, Items
from hubspoke.data.images.photo import PhotoFile
from hubspoke.data.records import Caption
from hubspoke.files import write_bytes

FILE = "items.parquet"
_ALWAYS = (*Caption._fields, "cluster", "digest", "path", "shape")


def save_items(folder: Path, items: Items) -> None:
    frames = [_described(benchmark) for benchmark in items.judged]
    write_bytes(folder / FILE, as_parquet(pl.concat(frames, how="diagonal_relaxed")))


def _described(benchmark: Benchmark) -> pl.DataFrame:
    """Its rows, with each photo's digest, and its path if it is a file that is shown as it is."""
    photos = [benchmark.photos[name] for name in benchmark.rows["photo"]]
    paths = [str(p.path.absolute()) if isinstance(p, PhotoFile) else None for p in photos]
    return benchmark.rows.with_columns(
        dataset=pl.lit(benchmark.name),
        shape=pl.lit(type(benchmark.shape).__name__),
        digest=pl.Series([photo.digest for photo in photos]),
        path=pl.Series(paths, dtype=pl.String),
    )


def read_items(path: Path) -> dict[str, pl.DataFrame]:
    """Each set's rows, without the columns that only other sets have."""
    sets = pl.read_parquet(path, glob=False).partition_by(
        "dataset", as_dict=True, include_key=False
    )
    return {
        str(name): rows.select(c for c in rows.columns if c in _ALWAYS or rows[c].count())
        for (name,), rows in sets.items()
    }
