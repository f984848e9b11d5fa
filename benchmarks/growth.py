"""How an audit's time and memory grow with one item's foils, with Parquet, and up to the limits.

Each audit runs in a fresh process, after a small one that pays for the imports.
"""

import io
import json
import os
import random
import statistics
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from PIL import Image

import hubspoke
from benchmarks.timing import Line, alone
from hubspoke.data import limits
from hubspoke.data.coco import read_coco

_DIMS, _MEMORY_GB = 768, 16
_WORDS_IN_COCO = 11
_WORDS = [f"word{n}" for n in range(5000)]


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    gigabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.cpu_seconds:.1f} s of CPU, {self.gigabytes:.2f} GB"


class Towers:
    """Takes next to no time, so that what is measured is hubspoke's own work."""

    def encode_images(self, images: list[Image.Image]) -> Any:
        return _vectors([image.tobytes() for image in images])

    def encode_texts(self, texts: list[str]) -> Any:
        return _vectors([text.encode() for text in texts])


def foils(repeats: int) -> Iterator[Line]:
    cases = {
        "each of 100 items with 30 foils, then 300": lambda scale: [30 * scale] * 100,
        "one of 1,000 items with 3,000 foils, then 30,000": lambda scale: [
            3000 * scale,
            *[1] * 999,
        ],
    }
    for work, counts in cases.items():
        with tempfile.TemporaryDirectory() as folder:
            files = [_choices(Path(folder, f"{n}.jsonl"), counts(n)) for n in (1, 10)]
            few, many = (_cost(_audit, file, repeats) for file in files)
        yield Line(work, _compared(few, many), "10 times the time", _is_in_step(few, many))


def parquet(repeats: int) -> Iterator[Line]:
    """More items take more memory, so the control is as many items with photos of no size."""
    sizes = {"small": (500, 200_000), "large": (5000, 200_000), "control": (5000, 0)}
    for work, shard in (("shards of 100 rows", 100), ("one row group", None)):
        with tempfile.TemporaryDirectory() as folder:
            tables = [
                _table_of_photos(Path(folder, name), count, padding, shard or count)
                for name, (count, padding) in sizes.items()
            ]
            small, large, control = (_cost(_audit, table, repeats) for table in tables)
        yield Line(
            f"100 MB of Parquet, then 1 GB, in {work}",
            f"{_compared(small, large)}. With tiny photos, {control.gigabytes:.2f} GB",
            "10 times the time, and under 0.1 GB for the photos",
            _is_in_step(small, large) and large.gigabytes - control.gigabytes < 0.1,
        )


def at_the_limits(repeats: int) -> Iterator[Line]:
    """Memory is measured at two smaller sizes, and the line through them is drawn on."""
    rows, size, captions = limits.MOST_ROWS, limits.MOST_BYTES, limits.MOST_CAPTIONS
    # Two captions of this many words fill a row of a table that is at both its limits.
    long_pairs = partial(_pairs, words=size // rows // (2 * len("word1234 ")))
    cases: list[tuple[str, Callable[[Path, int], Path], Callable[[Path], None], int]] = [
        (f"reading a CSV of {rows:,} pairs in {size / 1e9:g} GB", long_pairs, _read, rows),
        (f"reading {size / 1e9:g} GB of COCO's boxes", _boxes, _read_boxes, size),
        (f"an audit of {captions:,} captions", _pairs, _audit, captions // 2),
    ]
    for work, write, job, limit in cases:
        with tempfile.TemporaryDirectory() as folder:
            files = [write(Path(folder), limit // part) for part in (50, 10)]
            small, large = (_cost(job, file, 1).gigabytes for file in files)
        needed = large + (large - small) * (1 - 1 / 10) / (1 / 10 - 1 / 50)
        measured = f"{small:.2f} GB at a fiftieth, {large:.2f} at a tenth, so about {needed:.0f} GB"
        yield Line(work, measured, f"{_MEMORY_GB} GB", needed <= _MEMORY_GB)


def _compared(small: Cost, large: Cost) -> str:
    ratios = large.seconds / small.seconds, large.cpu_seconds / small.cpu_seconds
    return f"{small}; then {large}: {ratios[0]:.1f} times the time, {ratios[1]:.1f} the CPU's"


def _is_in_step(small: Cost, large: Cost) -> bool:
    """Judged by the CPU's time, which other work on the machine does not lengthen."""
    return large.cpu_seconds <= 10 * small.cpu_seconds


def _cost(job: Callable[[Path], None], path: Path, repeats: int) -> Cost:
    runs = [(*times, peak) for times, peak in (alone(_timed, job, path) for _ in range(repeats))]
    return Cost(*map(statistics.median, zip(*runs, strict=True)))


def _timed(job: Callable[[Path], None], path: Path) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["HUBSPOKE_CACHE"] = str(Path(folder, "cache"))
        _audit(_choices(Path(folder, "first.jsonl"), [2] * 20))
        start, cpu_start = time.perf_counter(), time.process_time()
        job(path)
        return time.perf_counter() - start, time.process_time() - cpu_start


def _audit(path: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        hubspoke.audit({"towers": Towers()}, foils=path, out=Path(folder, "run"))


def _read(path: Path) -> None:
    hubspoke.audit({"towers": Towers()}, foils=path, limit=20, dry_run=True)


def _read_boxes(path: Path) -> None:
    read_coco([path], [])


def _vectors(contents: list[bytes]) -> Any:
    return [np.random.default_rng(zlib.crc32(one)).random(_DIMS, np.float32) for one in contents]


def _png(number: int) -> bytes:
    file = io.BytesIO()
    Image.frombytes("RGB", (8, 8), random.Random(number).randbytes(192)).save(file, "PNG")
    return file.getvalue()


def _photo(folder: Path, number: int) -> str:
    if not (path := folder / f"{number}.png").exists():
        path.write_bytes(_png(number))
    return path.name


def _captions(count: int, rng: random.Random, words: int = _WORDS_IN_COCO) -> list[str]:
    """A caption of random words, and that many foils with one word changed."""
    drawn = rng.choices(_WORDS, k=words - 1)
    return [" ".join([*drawn[:5], f"thing{n}", *drawn[5:]]) for n in range(count + 1)]


def _choices(path: Path, counts: list[int]) -> Path:
    rng, rows = random.Random(0), []
    for number, count in enumerate(counts):
        caption, *others = _captions(count, rng)
        rows.append({"image": _photo(path.parent, number), "caption": caption, "foil": others})
    pl.DataFrame(rows).write_ndjson(path)
    return path


def _pairs(folder: Path, count: int, words: int = _WORDS_IN_COCO) -> Path:
    """Five pairs to a photo."""
    rng = random.Random(0)
    rows = [(_photo(folder, n // 5), *_captions(1, rng, words)) for n in range(count)]
    pl.DataFrame(rows, ["image", "caption", "foil"], orient="row").write_csv(
        folder / f"{count}.csv"
    )
    return folder / f"{count}.csv"


def _boxes(folder: Path, size: int) -> Path:
    """About that many bytes. They have no polygons, which would be dropped as they are read."""

    def box(n: int) -> dict[str, object]:
        return {
            "id": n,
            "image_id": n // 8,
            "category_id": 1,
            "bbox": [n % 99 + 0.5, 1.5, 9.5, 9.5],
        }

    count = size // (len(json.dumps(box(size // 100))) + 12)
    images = [
        {"id": n, "file_name": f"{n}.jpg", "width": 640, "height": 480}
        for n in range(count // 8 + 1)
    ]
    content = {"images": images, "annotations": list(map(box, range(count)))}
    path = folder / f"{size}.json"
    path.write_text(json.dumps(content | {"categories": [{"id": 1, "name": "dog"}]}))
    return path


def _table_of_photos(folder: Path, count: int, padding: int, shard: int) -> Path:
    """Each photo's file is padded, so that the bytes count and the decoding does not."""
    folder.mkdir()
    rng = random.Random(0)
    for number, start in enumerate(range(0, count, shard)):
        rows = [
            {"image": {"bytes": _png(n) + rng.randbytes(padding), "path": f"{n}.png"}}
            | dict(zip(("caption", "foil"), _captions(1, rng), strict=True))
            for n in range(start, start + shard)
        ]
        name = f"test-{number:05}-of-{count // shard:05}.parquet"
        pl.DataFrame(rows).write_parquet(folder / name, row_group_size=shard)
    return folder
