"""Photos that know their number, and a scorer whose scores are random but known."""

import functools
import io
import zlib

import numpy as np
import polars as pl
import pytest
from PIL import Image

import hubspoke
from hubspoke import pipeline

import planted


@functools.cache
def _pixels(number):
    return np.random.default_rng(number).integers(0, 256, (12, 16, 3), np.uint8)


@functools.cache
def _png(number):
    file = io.BytesIO()
    picture(number).save(file, "PNG")
    return file.getvalue()


def picture(number):
    return Image.fromarray(_pixels(number))


def save(number, path):
    """As a PNG whatever its name, so that its pixels are kept."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(_png(number))


def embedded(number):
    """As Hugging Face stores an image. All have one name, as they often do there."""
    return {"bytes": _png(number), "path": "image.png"}


def score(image, text):
    """One of 13 whole numbers, so that ties are common. 0 is the threshold."""
    image = picture(image) if isinstance(image, int) else image
    seed = zlib.crc32(image.tobytes() + text.encode())
    return int(np.random.default_rng(seed).integers(-6, 7))


class Lottery:
    threshold = 0

    def score(self, images, texts):
        return list(map(score, images, texts))


def audit(folder, foils, models=None, **options):
    """An audit with few controls, less the drawing of its report."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pipeline, "write_report", lambda folder: None)
        options = {"out": folder / "run", "controls": 10, **options}
        return hubspoke.audit(models or {"m": Lottery()}, foils=foils, **options)


def scores(run, dataset, model="m", condition=None):
    found = planted.summaries(run.results).all(
        "foil", model=model, dataset=dataset, condition=condition
    )
    return {row.metric: row.value for row in found}


def assert_scores(run, dataset, **expected):
    _assert_means(scores(run, dataset), expected)


def metrics(benchmark, model=None):
    """What a benchmark's shape makes of a model's scores, with no audit."""
    opened = {name: photo.open() for name, photo in benchmark.photos.items()}
    images = [opened[name] for name in benchmark.rows["photo"]]
    said = (model or Lottery()).score(images, benchmark.rows["caption"].to_list())
    found = benchmark.shape.scores(-np.array([said], float))
    return {metric: estimate.value for metric, estimate in found.items()}


def assert_metrics(loaded, dataset, model=None, **expected):
    _assert_means(metrics(loaded.items.benchmarks[dataset], model), expected)


def _assert_means(found, expected):
    means = {metric: np.mean(values) for metric, values in expected.items()}
    assert {metric: found[metric] for metric in expected} == pytest.approx(means)


def write(rows, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    frame = pl.DataFrame(rows)
    writers = {".json": frame.write_json, ".jsonl": frame.write_ndjson, ".csv": frame.write_csv}
    writers.get(path.suffix, frame.write_parquet)(path)
    return path
