"""The study and the audit whose results are frozen in `frozen/`.

`python tests/frozen_runs.py` freezes them anew. Do that only in a commit that means to change
a number, and say there which ones moved and why.
"""

import json
import os
import tempfile
import zlib
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl
from PIL import Image

import hubspoke
from hubspoke.data.scenes import draw_scenes

import planted

FROZEN = Path(__file__).parent / "frozen"
STUDY = """
seeds = [0, 1]
[data]
images = "images"
instances = "annotations/instances.json"
captions = "annotations/captions.json"
diagnostics = "extra.csv"
test_share = 0.35
validation_share = 0.25
[training]
learning_rate = 0.01
batch_size = 64
patience = 2
min_patience_steps = 0
max_epochs = 6
head_width = 8
[hubs.paper]
width = 8
tasks = ["vqa", "referit"]
[hubs.product]
fusion = "product"
scaling = "standardise"
width = 8
tasks = ["matching"]
[analysis]
curve_epochs = 2
emap_references = 8
"""


def run_study(folder):
    draw_scenes(folder, 140)
    _store_uncompressed(folder / "images")
    extra = [(f"scene_{n:04d}.png", f"A red star, {n}.", f"a blue square {n}") for n in range(12)]
    pl.DataFrame(extra, ["image", "caption", "foil"], orient="row").write_csv(folder / "extra.csv")
    (folder / "study.toml").write_text(STUDY)
    # At ten times this learning rate, the last bit of a sum changes all that a blind model learns.
    with planted.plain_spokes(), mock.patch("hubspoke.training.blind._FASTER", 0.5):
        return hubspoke.run(folder / "study.toml", out=folder / "run", device="cpu")


def run_audit(folder):
    """Three sets that share photos: pairs in groups, pairs with a cue, and lone captions."""
    rows = planted.animal_rows(folder, 90)
    _store_uncompressed(folder / "photos")
    grouped = [row | {"group": f"farm {n // 4}"} for n, row in enumerate(rows[:100])]
    cued = [
        row | {"caption": row["caption"] + " today." * (n % 3 > 0)} for n, row in enumerate(rows)
    ]
    lone = [
        {"image": row["image"], "caption": row["caption" if n % 2 else "foil"], "label": n % 2}
        for n, row in enumerate(rows[100:])
    ]
    (folder / "sets").mkdir()
    for name, table in (("grouped", grouped), ("cued", cued[60:]), ("lone", lone)):
        pl.DataFrame(table).write_csv(folder / "sets" / f"{name}.csv")
    models = {"towers": NoisyTowers(0.4), "blurred": NoisyTowers(1.0), "scorer": NoisyScorer()}
    places = {"foils": folder / "sets", "images": folder, "out": folder / "run"}
    return hubspoke.audit(models, **places, controls=30, device="cpu")


class NoisyTowers:
    def __init__(self, noise):
        self._noise = noise

    def encode_images(self, images):
        pixels = [np.asarray(image).ravel() for image in images]
        return np.stack([own[:6] / 200 + self._noise * _noise(own.tobytes()) for own in pixels])

    def encode_texts(self, texts):
        named = np.array([[name in text.split() for name in planted.ANIMALS] for text in texts])
        return named + self._noise * np.stack([_noise(text.encode()) for text in texts])


class NoisyScorer:
    threshold = 0.5

    def score(self, images, texts):
        pairs = zip((np.asarray(image).ravel() for image in images), texts, strict=True)
        return [
            (planted.ANIMALS[pixels[:6].argmax()] in text.split())
            + _noise(pixels.tobytes() + text.encode())[0]
            for pixels, text in pairs
        ]


def _noise(content):
    return np.random.default_rng(zlib.crc32(content)).normal(size=6)


def _store_uncompressed(folder):
    """The split follows the photos' bytes, which must not follow the version of zlib."""
    for path in folder.iterdir():
        with Image.open(path) as photo:
            pixels = photo.copy()
        pixels.save(path, "BMP")


RUNS = {"study": run_study, "audit": run_audit}

if __name__ == "__main__":
    for job, run_job in RUNS.items():
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["HUBSPOKE_CACHE"] = str(Path(scratch, "cache"))
            run = run_job(Path(scratch))
        run.results.write_parquet(FROZEN / f"{job}.parquet")
        stored = {"verdicts": run.verdicts.rows(), "warnings": run.warnings}
        (FROZEN / f"{job}.json").write_text(json.dumps(stored, indent=1) + "\n")
