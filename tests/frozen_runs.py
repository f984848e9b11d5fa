"""The study, and the audits of each kind of model, whose results are frozen in `frozen/`.

`make freeze` freezes them anew. Do that only in a commit that means to change
a number, and say there which ones moved and why.
"""

import itertools
import json
import os
import shutil
import sys
import tempfile
import zlib
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl
import torch
from PIL import Image

import hubspoke
from benchmarks import inside_worlds
from hubspoke.data.derived import conflict_test
from hubspoke.data.derived.scenes import draw_scenes
from hubspoke.runs.explanations import read_explanations
from hubspoke.spokes import engine

import planted
import tiny
import tiny_generative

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
plateau_steps = 0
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
    store_uncompressed(folder / "images")
    extra = [(f"scene_{n:04d}.png", f"A red star, {n}.", f"a blue square {n}") for n in range(12)]
    pl.DataFrame(extra, ["image", "caption", "foil"], orient="row").write_csv(folder / "extra.csv")
    (folder / "study.toml").write_text(STUDY)
    # At ten times this learning rate, the last bit of a sum changes all that a blind model learns.
    with planted.plain_spokes(), mock.patch("hubspoke.training.blind._FASTER", 0.5):
        return hubspoke.run(folder / "study.toml", out=folder / "run", device="cpu")


def run_audit(folder):
    """Three sets that share photos: pairs in groups, pairs with a cue, and lone captions."""
    rows = planted.animal_rows(folder, 90)
    store_uncompressed(folder / "photos")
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
    return _audit(models, **places, controls=30)


def run_checkpoints(folder):
    """Dual encoders and matching heads, by their folders and loaded."""
    models = {}
    for kind in ("clip", "siglip", "blip", "vilt"):
        model, processor = tiny.save_checkpoint(kind, folder / kind)
        _with_fixed_weights(model).save_pretrained(folder / kind)
        models[kind] = (model, processor) if kind == "clip" else folder / kind
    with mock.patch.object(engine, "fast_engine", lambda net, *_, **__: engine.torch_engine(net)):
        return _audit_animals(folder, models)


def run_generative(folder):
    """One that is asked yes or no, and one that is scored by likelihood and so has a blind self."""
    for family in ("llava", "paligemma"):
        model, _ = tiny_generative.save_generative(family, folder / family)
        _with_fixed_weights(model).save_pretrained(folder / family)
    prompts = ["Does this photo show {caption}", "Is there {caption}"]
    models = {family: folder / family for family in ("llava", "paligemma")}
    return _audit_animals(folder, models, prompt=prompts)


def run_layered(folder):
    """An object that shows its layers, against a twin and with the box test."""
    world = inside_worlds.World(
        lambda: inside_worlds.Layered(merges_at=3, photo=1),
        checks=(),
        baseline=lambda: inside_worlds.Layered(merges_at=5, salt=1),
        box=inside_worlds.ON_THE_PATCH,
    )
    with mock.patch.dict(Image.registered_extensions(), {".png": "BMP"}):
        return inside_worlds.run_world(world, 0, folder)


def run_stored_hub(folder):
    stored = shutil.copytree(Path(__file__).parent / "formats/2/study", folder / "study")
    with planted.plain_spokes():
        return _audit_animals(folder, {"vqa": stored / "hubs/vqa"})


def _audit_animals(folder, models, **options):
    """Pairs of captions, and questions."""
    rows = planted.animal_rows(folder, 14)
    store_uncompressed(folder / "photos")
    questions = [
        {"question_id": n, "image": row["image"], "label": label, "text": f"Is there {row[text]}?"}
        for n, (row, (text, label)) in enumerate(
            itertools.product(rows[::2], [("caption", "yes"), ("foil", "no")])
        )
    ]
    places = {"foils": {"pairs": rows, "asked": questions}, "images": folder, "out": folder / "run"}
    return _audit(models, **places, controls=12, **options)


def _audit(models, **options):
    with mock.patch.object(conflict_test, "SCENES", 12):
        return hubspoke.audit(models, device="cpu", **options)


def _with_fixed_weights(model):
    """Draws each matrix by its name, so that no version of a library moves it."""
    for name, weight in model.named_parameters():
        if weight.ndim > 1:
            drawn = np.random.default_rng(zlib.crc32(name.encode())).normal(0, 0.3, weight.shape)
            weight.data = torch.tensor(drawn, dtype=weight.dtype)
        elif name.endswith("bias") and "logit" not in name:
            weight.data.zero_()
    return model


class NoisyTowers:
    def __init__(self, noise):
        self._noise = noise

    def encode_images(self, images):
        pixels = [np.asarray(image).ravel() for image in images]
        return np.stack([row[:6] / 200 + self._noise * _noise(row.tobytes()) for row in pixels])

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


def store_uncompressed(folder):
    """The split follows the photos' bytes, which must not follow the version of zlib."""
    for path in folder.iterdir():
        with Image.open(path) as photo:
            pixels = photo.copy()
        pixels.save(path, "BMP")


RUNS = {
    "study": run_study,
    "audit": run_audit,
    "checkpoints": run_checkpoints,
    "generative": run_generative,
    "layered": run_layered,
    "stored_hub": run_stored_hub,
}


def numbers_of(run):
    """Its results, with rows that sum up each model's logits and each of its maps."""
    logits = (
        pl.read_parquet(run.folder / "predictions.parquet")
        .group_by("model", "dataset", "condition", "seed", maintain_order=True)
        .agg(value=pl.mean("logit"), low=pl.min("logit"), high=pl.max("logit"), n=pl.len())
        .with_columns(analysis=pl.lit("logits"))
    )
    maps = [
        {"analysis": "map", "model": found.model, "condition": found.caption, "step": step}
        | {"value": found.score, "low": np.min(found.regions), "high": np.max(found.regions)}
        for step, found in enumerate(read_explanations(run.folder))
    ]
    return pl.concat([run.results, logits, pl.DataFrame(maps)], how="diagonal_relaxed")


if __name__ == "__main__":
    for job in sys.argv[1:] or RUNS:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["HUBSPOKE_CACHE"] = str(Path(scratch, "cache"))
            run = RUNS[job](Path(scratch))
            numbers_of(run).write_parquet(FROZEN / f"{job}.parquet")
        stored = {"verdicts": run.verdicts.rows(), "warnings": run.warnings}
        (FROZEN / f"{job}.json").write_text(json.dumps(stored, indent=1) + "\n")
