"""What a `Suite` and a series of checkpoints cost, beside the model's own forward passes."""

import json
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from PIL import Image

import hubspoke
from benchmarks import sugarcrepe
from benchmarks.audit import BATCH, NAME
from benchmarks.timing import Line, agree, side_by_side
from hubspoke.files import cache_dir
from hubspoke.spokes.faster_layers import with_faster_layers

PAIRS, SERIES_PAIRS, CHECKPOINTS = 64, 100, 10


class _Passes:
    """The towers' own passes over some pairs, whose inputs are prepared beforehand."""

    def __init__(self, count: int) -> None:
        import transformers

        self.model = transformers.AutoModel.from_pretrained(NAME).eval()
        self.processor = transformers.AutoProcessor.from_pretrained(NAME)
        listed = json.loads((sugarcrepe.DATA / "sugarcrepe/swap_att.json").read_bytes()).values()
        pairs = list({pair["filename"]: pair for pair in listed}.values())[:count]
        self.rows = [
            {"image": p["filename"], "caption": p["caption"], "foil": p["negative_caption"]}
            for p in pairs
        ]
        photos = [Image.open(sugarcrepe.PHOTOS / row["image"]).convert("RGB") for row in self.rows]
        texts = [row[side] for row in self.rows for side in ("caption", "foil")]
        options = {"padding": "max_length", "max_length": 64, "return_tensors": "pt"}
        self._inputs = self.processor(images=photos, text=texts, **options)

    @torch.no_grad()
    def photos(self) -> torch.Tensor:
        batches = self._inputs["pixel_values"].split(BATCH)
        return torch.cat([self.model.vision_model(batch).pooler_output for batch in batches])

    @torch.no_grad()
    def texts(self) -> torch.Tensor:
        batches = self._inputs["input_ids"].split(BATCH)
        return torch.cat([self.model.text_model(batch).pooler_output for batch in batches])

    def accuracy(self) -> float:
        texts = self.texts().unflatten(0, (-1, 2))
        true, foil = torch.cosine_similarity(self.photos()[:, None], texts, dim=-1).T
        return (true > foil).double().mean().item()


def _nudge(*parts: Any) -> None:
    """Stands for a step of training."""
    for part in parts:
        weight = next(part.parameters()).data
        weight += 1e-4 * torch.randn_like(weight)


def suite(repeats: int) -> Iterator[Line]:
    """Both towers change before each call, so neither can be skipped."""
    work = f"Suite.score of SigLIP on {PAIRS} pairs, from its second call on"
    if not sugarcrepe.is_present():
        yield Line(work, sugarcrepe.ABSENT, "1.15 times", False)
        return
    plain = _Passes(PAIRS)
    sets = hubspoke.Suite({"pairs": plain.rows}, images=sugarcrepe.PHOTOS)

    def ours() -> float:
        _nudge(plain.model.vision_model, plain.model.text_model)
        return sets.score(plain.model, plain.processor)["pairs/pairwise_accuracy"]

    ours()
    mine, theirs = side_by_side(ours, plain.accuracy, repeats=repeats)
    agree(abs(mine.answer - theirs.answer), 1e-9, "The accuracies")
    ratio = mine.median / theirs.median
    measured = f"{mine}; the forward passes {theirs}: {ratio:.2f} times"
    yield Line(work, measured, "1.15 times", ratio <= 1.15)


def series(repeats: int) -> Iterator[Line]:
    """A whole audit from an empty cache, with its loading and its report. It runs once."""
    work = f"{CHECKPOINTS} checkpoints of SigLIP with a frozen photo tower, on {SERIES_PAIRS} pairs"
    if not sugarcrepe.is_present():
        yield Line(work, sugarcrepe.ABSENT, "1.1 times", False)
        return
    plain = _Passes(SERIES_PAIRS)
    with_faster_layers(plain.model)  # As the audit's are, or they would hide its other costs.
    with tempfile.TemporaryDirectory() as scratch:
        for step in range(CHECKPOINTS):
            _nudge(plain.model.text_model)
            for part in (plain.model, plain.processor):
                part.save_pretrained(Path(scratch, "tuned", f"checkpoint-{step}"))
        photos, texts = side_by_side(plain.photos, plain.texts, repeats=1)
        before, start = _cached_bytes(), time.perf_counter()
        places = {"images": sugarcrepe.PHOTOS, "out": Path(scratch, "run"), "device": "cpu"}
        hubspoke.audit(Path(scratch, "tuned"), foils=plain.rows, no_inside=True, **places)
        seconds, added = time.perf_counter() - start, (_cached_bytes() - before) / 1e6
    (again,) = side_by_side(plain.texts, repeats=1)
    passes = photos.median + CHECKPOINTS * (texts.median + again.median) / 2
    yield Line(
        work,
        f"{seconds:.0f} s; one pass of the photos and ten of the texts {passes:.0f} s: "
        f"{seconds / passes:.2f} times, with {added:.0f} MB added to the cache",
        "1.1 times, and under 100 MB",
        seconds <= 1.1 * passes and added < 100,
    )


def _cached_bytes() -> int:
    return sum(path.stat().st_size for path in cache_dir().rglob("*") if path.is_file())
