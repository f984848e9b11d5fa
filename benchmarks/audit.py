"""A whole audit of SigLIP, with its controls and its report, beside CLIP_benchmark's loop."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import polars as pl
import torch
from PIL import Image

import hubspoke
from benchmarks import sugarcrepe
from benchmarks.timing import Line, agree, side_by_side
from hubspoke.tools.cache import clear_cache

NAME, PHOTOS, BATCH = "google/siglip-base-patch16-224", 100, 16


class AsOpenClip:
    """The same checkpoint behind the methods that CLIP_benchmark calls."""

    def __init__(self) -> None:
        import transformers

        self._model = transformers.AutoModel.from_pretrained(NAME).eval()
        self._processor = transformers.AutoProcessor.from_pretrained(NAME)

    def encode_image(self, pixels: torch.Tensor) -> torch.Tensor:
        return self._model.get_image_features(pixel_values=pixels).pooler_output

    def encode_text(self, ids: torch.Tensor) -> torch.Tensor:
        return self._model.get_text_features(input_ids=ids).pooler_output

    def tokenize(self, texts: list[str]) -> torch.Tensor:
        options = {"padding": "max_length", "truncation": True, "max_length": 64}
        return self._processor.tokenizer(texts, **options, return_tensors="pt")["input_ids"]

    def pixels(self, files: list[str]) -> torch.Tensor:
        photos = [Image.open(sugarcrepe.PHOTOS / file).convert("RGB") for file in files]
        return self._processor.image_processor(photos, return_tensors="pt")["pixel_values"]

    def batches(self, pairs: list[dict[str, str]]) -> Iterator[tuple[torch.Tensor, list]]:
        for start in range(0, len(pairs), BATCH):
            batch = pairs[start : start + BATCH]
            pixels = self.pixels([p["filename"] for p in batch])
            yield pixels, [[p["caption"], p["negative_caption"]] for p in batch]


def siglip(repeats: int) -> Iterator[Line]:
    """Times both with the model's loading. Ours starts from an empty cache each time."""
    work = f"SigLIP on {PHOTOS} photos of SugarCrepe"
    if not sugarcrepe.is_present():
        yield Line(work, sugarcrepe.ABSENT, "2 times", False)
        return
    from clip_benchmark.metrics.image_caption_selection import evaluate

    sets = sugarcrepe.pairs_of(PHOTOS)

    def ours(**options: int) -> dict[str, float]:
        clear_cache()
        places = {"foils": folder / "sets", "images": sugarcrepe.PHOTOS, "out": folder / "run"}
        results = hubspoke.audit(NAME, **places, **options, device="cpu", no_inside=True).results
        scores = results.filter(analysis="foil", model=NAME, metric="pairwise_accuracy")
        return dict(scores.filter(pl.col("condition").is_null())["dataset", "value"].rows())

    def peer() -> dict[str, float]:
        model = AsOpenClip()
        return {
            name: evaluate(model, model.batches(pairs), model.tokenize, "cpu", False)["text_acc"]
            for name, pairs in sets.items()
        }

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "sets").mkdir()
        for name, pairs in sets.items():
            (folder / "sets" / f"{name}.json").write_text(json.dumps(dict(enumerate(pairs))))
        ours(limit=1)  # It makes the imports, for both sides.
        mine, theirs = side_by_side(ours, peer, repeats=repeats)
    agree(max(abs(mine.answer[name] - theirs.answer[name]) for name in sets), 1e-6, "Accuracies")
    ratio = theirs.median / mine.median
    yield Line(
        f"{work}, with all their {sum(map(len, sets.values()))} pairs",
        f"{mine}; CLIP_benchmark {theirs}: {ratio:.2f} times, with the same accuracy on each set",
        "2 times",
        ratio >= 2,
    )
