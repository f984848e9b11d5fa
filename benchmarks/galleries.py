"""Retrieval and zero-shot classes beside CLIP_benchmark, and their memory at the usual sizes."""

import contextlib
import json
import random
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch
from PIL import Image

import hubspoke
from benchmarks import sugarcrepe
from benchmarks.audit import BATCH, NAME, AsOpenClip
from benchmarks.timing import Line, agree, alone, side_by_side
from hubspoke.tools.cache import clear_cache

PHOTOS, CLASS_PHOTOS, WIDTH = 80, 150, 768
TEMPLATES = "a photo of a {c}.", "a blurry photo of a {c}."


def captioned(count: int) -> dict[str, list[str]]:
    """Random photos of val2017, with their distinct captions."""
    coco = json.loads((sugarcrepe.DATA / "annotations/captions.json").read_bytes())
    files, found = {photo["id"]: photo["file_name"] for photo in coco["images"]}, {}
    for note in coco["annotations"]:
        found.setdefault(files[note["image_id"]], set()).add(" ".join(note["caption"].split()))
    present = sorted(name for name in found if (sugarcrepe.PHOTOS / name).exists())
    return {name: sorted(found[name]) for name in random.Random(0).sample(present, count)}


def labelled(count: int) -> tuple[dict[str, str], list[str]]:
    """Random photos of val2017, each with the category of its largest box, and those categories."""
    coco = json.loads((sugarcrepe.DATA / "annotations/instances.json").read_bytes())
    files = {photo["id"]: photo["file_name"] for photo in coco["images"]}
    names = {category["id"]: category["name"] for category in coco["categories"]}
    boxes = sorted(coco["annotations"], key=lambda box: box["area"])
    found = {files[box["image_id"]]: names[box["category_id"]] for box in boxes}
    present = sorted(name for name in found if (sugarcrepe.PHOTOS / name).exists())
    chosen = {name: found[name] for name in random.Random(0).sample(present, count)}
    return chosen, sorted(set(chosen.values()))


def retrieval(repeats: int) -> Iterator[Line]:
    def peer(captions: dict[str, list[str]]) -> dict[str, float]:
        from clip_benchmark.metrics.zeroshot_retrieval import evaluate

        model = AsOpenClip()
        batches = ((model.pixels(b), [captions[n] for n in b]) for b in _batches(list(captions)))
        found = evaluate(model, batches, model.tokenize, "cpu", False, [1, 5, 10])
        return {name.replace("_retrieval", ""): value for name, value in found.items()}

    work = f"SigLIP's recall on {PHOTOS} photos with all their captions"
    if not sugarcrepe.is_present():
        yield Line(work, sugarcrepe.ABSENT, "no slower", False)
        return
    captions = captioned(PHOTOS)
    rows = [{"image": name, "caption": text} for name in captions for text in captions[name]]
    yield _beside(work, "retrieval", rows, lambda: peer(captions), repeats)


def classes(repeats: int) -> Iterator[Line]:
    def peer(labels: dict[str, str], names: list[str]) -> dict[str, float]:
        """Its `evaluate` fails in its last step under numpy 2.4, so that step is written here."""
        from clip_benchmark.metrics import zeroshot_classification as zero_shot

        model = AsOpenClip()
        batches = (
            (model.pixels(batch), torch.tensor([names.index(labels[name]) for name in batch]))
            for batch in _batches(list(labels))
        )
        texts = zero_shot.zero_shot_classifier(
            model, model.tokenize, names, list(TEMPLATES), "cpu", False
        )
        logits, truth = zero_shot.run_classification(model, texts, batches, "cpu", False)
        return {
            "top1_accuracy": (logits.argmax(1) == truth).double().mean().item(),
            "macro_accuracy": zero_shot.balanced_accuracy_score(truth, logits.argmax(1)),
        }

    work = f"SigLIP's zero-shot accuracy on {CLASS_PHOTOS} photos"
    if not sugarcrepe.is_present():
        yield Line(work, sugarcrepe.ABSENT, "no slower", False)
        return
    labels, names = labelled(CLASS_PHOTOS)
    rows = [{"image": name, "label": label} for name, label in labels.items()]
    work += f" of {len(names)} classes"
    yield _beside(work, "classes", rows, lambda: peer(labels, names), repeats, templates=TEMPLATES)


def _batches(names: list[str]) -> Iterator[list[str]]:
    return (names[start : start + BATCH] for start in range(0, len(names), BATCH))


def _beside(
    work: str, kind: str, rows: list, peer: Callable[[], dict], repeats: int, **options: Any
) -> Line:
    """Both load the model. Ours starts from an empty cache, and also writes its report."""

    def ours() -> dict[str, float]:
        clear_cache()
        places = {kind: table, "images": sugarcrepe.PHOTOS, "out": Path(scratch, "run")}
        results = hubspoke.audit(NAME, **places, **options, device="cpu", no_inside=True).results
        return dict(results.filter(analysis="foil", model=NAME)["metric", "value"].rows())

    with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(None):
        pl.DataFrame(rows).write_csv(table := Path(scratch, "sample.csv"))
        mine, theirs = side_by_side(ours, peer, repeats=repeats)
    agree(max(abs(mine.answer[name] - x) for name, x in theirs.answer.items()), 1e-6, "The scores")
    equal = ", ".join(f"{name} {value:.1%}" for name, value in theirs.answer.items())
    measured = f"{mine}; CLIP_benchmark {theirs}. Both give {equal}"
    return Line(work, measured, "no slower", mine.median <= theirs.median)


class _Random:
    """A model that takes no memory, with vectors as wide as SigLIP's."""

    def encode_images(self, images: Sequence[Image.Image]) -> np.ndarray:
        return self.encode_texts([image.tobytes().hex() for image in images])

    def encode_texts(self, texts: Sequence[str]) -> np.ndarray:
        draws = (np.random.default_rng(zlib.crc32(text.encode())) for text in texts)
        return np.array([rng.standard_normal(WIDTH, np.float32) for rng in draws])


def _audit_of_size(kind: str, photos: int, texts: int, scratch: str) -> float:
    rng, folder = np.random.default_rng(0), Path(scratch)
    for number in range(photos):
        Image.fromarray(rng.integers(0, 256, (9, 9, 3), np.uint8)).save(folder / f"{number}.png")
    count, column = max(photos, texts), "caption" if kind == "retrieval" else "label"
    table = {
        "image": [f"{row % photos}.png" for row in range(count)],
        column: [f"thing {row % texts}" for row in range(count)],
    }
    pl.DataFrame(table).write_csv(folder / "set.csv")
    start = time.perf_counter()
    hubspoke.audit(_Random(), **{kind: folder / "set.csv"}, images=folder, out=folder / "run")
    return time.perf_counter() - start


def memory(repeats: int) -> Iterator[Line]:
    """The peak is the whole process's, with its libraries. It runs once."""
    for kind, photos, texts in (("retrieval", 5_000, 25_000), ("classes", 50_000, 1_000)):
        with tempfile.TemporaryDirectory() as scratch:
            seconds, peak = alone(_audit_of_size, kind, photos, texts, scratch)
        work = f"an audit of {kind}, {photos:,} photos by {texts:,} texts"
        yield Line(work, f"{peak:.2f} GB, in {seconds:.0f} s", "under 2 GB", peak < 2)
