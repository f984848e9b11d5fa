"""Photos that know their number, and a scorer whose scores are random but known."""

import io
import zlib

import numpy as np
import polars as pl
import pytest
from PIL import Image

import hubspoke
from hubspoke import pipeline

import planted


def picture(number):
    return Image.fromarray(np.random.default_rng(number).integers(0, 256, (12, 16, 3), np.uint8))


def save(number, path):
    """As a PNG whatever its name, so that its pixels are kept."""
    path.parent.mkdir(parents=True, exist_ok=True)
    picture(number).save(path, "PNG")


def embedded(number):
    """As Hugging Face stores an image. All have one name, as they often do there."""
    file = io.BytesIO()
    picture(number).save(file, "PNG")
    return {"bytes": file.getvalue(), "path": "image.png"}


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
    found = scores(run, dataset)
    means = {metric: np.mean(own) for metric, own in expected.items()}
    assert {metric: found[metric] for metric in expected} == pytest.approx(means)


def write(rows, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    frame = pl.DataFrame(rows)
    writers = {".json": frame.write_json, ".jsonl": frame.write_ndjson, ".csv": frame.write_csv}
    writers.get(path.suffix, frame.write_parquet)(path)
    return path
