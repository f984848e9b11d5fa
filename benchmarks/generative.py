"""SmolVLM on cached prefixes, beside a plain transformers loop with a pass for each pairing."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image
from torch.profiler import profile

from benchmarks import sugarcrepe as data
from benchmarks.timing import Line, agree, side_by_side
from hubspoke.data.images.photo import PhotoFile, Pixels
from hubspoke.files import file_digest
from hubspoke.models.generative.local_weights import LocalWeights
from hubspoke.models.generative.scorer import GenerativeScorer
from hubspoke.models.pair_scorer import Pair
from hubspoke.models.prompt_settings import CAPTION, YES_NO_PROMPT, PromptSettings

NAME, SETTINGS = "HuggingFaceTB/SmolVLM-256M-Instruct", {"do_image_splitting": False}
SIDE, PHOTOS = 16, 12
PROFILED_PHOTOS = 2


def scorer() -> GenerativeScorer[LocalWeights]:
    """Returns SmolVLM, loaded and checked. A used one would have kept the photos to be timed."""
    from hubspoke.spokes.ready_made import ReadyMade

    loaded = GenerativeScorer(LocalWeights(ReadyMade(NAME), SETTINGS), PromptSettings())
    loaded.encode([Pair(Pixels(Image.new("RGB", (640, 480), "green")), "a dog")])
    return loaded


@cache
def plain_model() -> tuple[Any, Any]:
    """Returns SmolVLM and its processor, as transformers loads them."""
    model = transformers.AutoModelForImageTextToText.from_pretrained(NAME, dtype=torch.float32)
    return model.eval(), transformers.AutoProcessor.from_pretrained(NAME)


def ours(pairings: list[tuple[str, str]], model: GenerativeScorer[LocalWeights]) -> np.ndarray:
    files = [(data.PHOTOS / name, text) for name, text in pairings]
    pairs = [Pair(PhotoFile(path, file_digest(path)), text) for path, text in files]
    return model.encode(pairs)[:, 0]


@torch.no_grad()
def plain(pairings: list[tuple[str, str]]) -> np.ndarray:
    model, processor = plain_model()
    yes, no = (single_tokens(processor.tokenizer, word) for word in ("yes", "no"))
    scores = []
    for name, text in pairings:
        content = [
            {"type": "image"},
            {"type": "text", "text": YES_NO_PROMPT.replace(CAPTION, text)},
        ]
        prompt = processor.apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True
        )
        photo = Image.open(data.PHOTOS / name).convert("RGB")
        inputs = processor(images=[photo], text=prompt, return_tensors="pt", **SETTINGS)
        last = model(**inputs).logits[0, -1]
        scores.append(float(last[yes].logsumexp(0) - last[no].logsumexp(0)))
    return np.array(scores)


def single_tokens(tokenizer: Any, word: str) -> list[int]:
    spellings = [space + form for space in ("", " ") for form in (word, word.title(), word.upper())]
    return [ids[0] for ids in tokenizer(spellings).input_ids if len(ids) == 1]


def grid(repeats: int) -> Iterator[Line]:
    """Times every photo with every caption. The plain loop takes minutes, so it runs once."""
    work = f"SmolVLM on {SIDE} photos by {SIDE} captions"
    if not data.is_present():
        yield Line(work, data.ABSENT, "10 times", False)
        return
    captions = {
        p["filename"]: p["caption"] for pairs in data.pairs_of(SIDE).values() for p in pairs
    }
    pairings = [(photo, caption) for photo in captions for caption in captions.values()]
    yield _beside_plain(work, pairings, 10)
    yield _profiled(pairings[: PROFILED_PHOTOS * SIDE])


def sugarcrepe(repeats: int) -> Iterator[Line]:
    """Times SugarCrepe's pairs, once. Both sides score each distinct pairing a single time."""
    work = f"SmolVLM on {PHOTOS} photos of SugarCrepe"
    if not data.is_present():
        yield Line(work, data.ABSENT, "5 times", False)
        return
    pairs = [pair for of_set in data.pairs_of(PHOTOS).values() for pair in of_set]
    pairings = {(p["filename"], p[side]) for p in pairs for side in ("caption", "negative_caption")}
    work += f", with all their {len(pairs)} pairs, or {len(pairings)} pairings"
    yield _beside_plain(work, sorted(pairings), 5)


def _beside_plain(work: str, pairings: list[tuple[str, str]], target: int) -> Line:
    """The two take turns photo by photo, so that a slow spell of the machine falls on both."""
    model, seconds, error = scorer(), np.zeros(2), 0.0
    plain_model()
    for photo in dict.fromkeys(name for name, _ in pairings):
        part = [pairing for pairing in pairings if pairing[0] == photo]
        mine, theirs = side_by_side(
            lambda p=part: ours(p, model), lambda p=part: plain(p), repeats=1
        )
        seconds += mine.median, theirs.median
        error = max(error, np.abs(mine.answer - theirs.answer).max())
    agree(error, 1e-3, "The scores")
    ratio = seconds[1] / seconds[0]
    measured = f"{seconds[0]:.1f} s; a plain loop {seconds[1]:.0f} s: {ratio:.1f} times"
    return Line(work, f"{measured}; within {error:.0e}", f"{target} times; 1e-3", ratio >= target)


def _profiled(pairings: list[tuple[str, str]]) -> Line:
    model = scorer()
    with profile() as profiler:
        (timed,) = side_by_side(lambda: ours(pairings, model), repeats=1)
    spent = {event.key: event.self_cpu_time_total / 1e6 for event in profiler.key_averages()}
    products = "mm", "addmm", "bmm", "mkldnn_convolution", "_linear_pointwise"
    layers = sum(seconds for name, seconds in spent.items() if name.split("::")[-1] in products)
    attention = sum(seconds for name, seconds in spent.items() if "attention" in name)
    return Line(
        f"{PROFILED_PHOTOS} photos of that grid, profiled",
        f"{timed}, with {layers:.2f} s in its layers' products and {attention:.2f} s in fused "
        f"attention: {timed.median / (layers + attention):.2f} times their cost",
        "none",
        True,
    )
