"""Training, the large measures and a generative model on a GPU, each beside a plain way."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl
import torch
from PIL import Image
from torch import nn
from torch.nn import functional as F

import hubspoke
from benchmarks import generative, measures, training
from benchmarks.timing import Line, agree, side_by_side
from hubspoke import devices
from hubspoke.data.benchmark import Benchmark, Items
from hubspoke.data.images.photo import Pixels
from hubspoke.hubs.heads import foil_layer
from hubspoke.models.kinds import open_model
from hubspoke.models.prompt_settings import CAPTION, YES_NO_PROMPT, PromptSettings
from hubspoke.models.source import ModelSource
from hubspoke.queries.query import Query
from hubspoke.training.adam import Adam
from hubspoke.training.foil_loss import foil_backward, foil_loss
from hubspoke.training.loop import epoch
from hubspoke.training.stopping import Schedule

PHOTOS, CAPTIONS = 8, 32


def on_cuda(repeats: int) -> Iterator[Line]:
    if not torch.cuda.is_available():
        yield Line("work on a GPU", "there is no CUDA device", "none", False)
        return
    yield _training_epoch(repeats)
    yield from _large_measures(repeats)
    for dtype in (torch.float32, torch.bfloat16):
        yield _generative_grid(dtype, repeats)


def _training_epoch(repeats: int) -> Line:
    """The plain loop has all its rows on the GPU already, and takes its batches there."""
    data, first = training.examples(), np.arange(2000)
    vision, language = (side.cuda() for side in training.plain_inputs())
    labels = torch.from_numpy(data.truth.foiled).long().cuda()

    def ours() -> float:
        hub, layer = training.new_hub().cuda(), foil_layer(1024, 0).cuda()
        optimiser = Adam(nn.ModuleList([hub, layer]), training.RATE)
        epoch(optimiser, foil_backward(hub, layer, data), training.ORDER, Schedule())
        return foil_loss(hub, layer, data, first).item()

    def plain() -> float:
        hub, layer = training.PlainHub(training.new_hub()).cuda(), foil_layer(1024, 0).cuda()
        optimiser = torch.optim.Adam([*hub.parameters(), *layer.parameters()], training.RATE)
        for rows in torch.from_numpy(training.ORDER).cuda().split(training.BATCH):
            optimiser.zero_grad()
            F.cross_entropy(layer(hub(vision[rows], language[rows])), labels[rows]).backward()
            optimiser.step()
        return F.cross_entropy(layer(hub(vision[first], language[first])), labels[first]).item()

    with devices.using("cuda"):
        ours()
        mine, theirs = side_by_side(ours, plain, repeats=repeats)
    agree(abs(mine.answer - theirs.answer), 1e-3, "The hubs' losses")
    measured = f"{mine}; a plain loop {theirs}: {theirs.median / mine.median:.2f} times"
    return Line(f"a full training epoch, {training.ROWS:,} rows", measured, "none", True)


def _large_measures(repeats: int) -> Iterator[Line]:
    spaces = measures.related(2, 20_000, 512)
    for measure in (hubspoke.rsa, hubspoke.neighbour_overlap):

        def on(device: str, measure=measure) -> float:
            with devices.using(device):
                return measure(*spaces)

        measure(*(space[:2000] for space in spaces))
        gpu, cpu = side_by_side(partial(on, "cuda"), partial(on, "cpu"), repeats=repeats)
        agree(abs(gpu.answer - cpu.answer), 1e-4, "The two devices' values")
        measured = f"{gpu}; on this machine's CPU {cpu}: {cpu.median / gpu.median:.1f} times"
        yield Line(f"{measure.__name__} of two spaces, 20,000 x 512", measured, "none", True)


def _generative_grid(dtype: torch.dtype, repeats: int) -> Line:
    """The time does not depend on the weights, so they are random, and nothing large is fetched."""
    import transformers

    torch.manual_seed(0)
    config = transformers.AutoConfig.from_pretrained(generative.NAME)
    model = transformers.AutoModelForImageTextToText.from_config(config).to("cuda", dtype).eval()
    processor = transformers.AutoProcessor.from_pretrained(generative.NAME)
    pixels = np.random.default_rng(0).integers(0, 256, (PHOTOS, 480, 640, 3), np.uint8)
    photos = {str(n): Pixels(Image.fromarray(array)) for n, array in enumerate(pixels)}
    texts = [f"{n} dogs on a bench{' by the old wall' * (n % 3)}" for n in range(CAPTIONS)]
    cells = [(photo, text, photo) for photo in photos for text in texts]
    rows = pl.DataFrame(cells, ["photo", "caption", "cluster"], orient="row")
    items = Items([Benchmark("grid", rows.with_columns(foiled=False, pair=None), photos)])
    asking, every = PromptSettings(processor=generative.SETTINGS), np.arange(len(cells))
    yes, no = (generative.single_tokens(processor.tokenizer, word) for word in ("yes", "no"))

    def opened():
        scorer = open_model(ModelSource("m", (model, processor), False, asking, "cuda:0"))
        scorer.check(items)
        return scorer

    @torch.no_grad()
    def plain_score(photo: str, text: str) -> float:
        asked = {"type": "text", "text": YES_NO_PROMPT.replace(CAPTION, text)}
        turn = [{"role": "user", "content": [{"type": "image"}, asked]}]
        prompt = processor.apply_chat_template(turn, add_generation_prompt=True)
        given = {"images": [photos[photo].open()], "text": prompt, **generative.SETTINGS}
        last = model(**processor(**given, return_tensors="pt").to("cuda", dtype)).logits[0, -1]
        return float(last[yes].float().logsumexp(0) - last[no].float().logsumexp(0))

    with devices.using("cuda"):
        unused = [opened() for _ in range(repeats)]
        mine, theirs = side_by_side(
            lambda: unused.pop().compute(items, Query("", "score", every, every))["score"][0],
            lambda: np.array([plain_score(photo, text) for photo, text, _ in cells]),
            repeats=repeats,
        )
    error = np.abs(mine.answer - theirs.answer).max()
    agree(error, 1e-3 if dtype == torch.float32 else 0.1, "The scores")
    return Line(
        f"SmolVLM's architecture in {dtype}, {PHOTOS} photos by {CAPTIONS} captions",
        f"{mine}; a plain loop {theirs}: {theirs.median / mine.median:.1f} times; within "
        f"{error:.0e}, where the scores spread by {theirs.answer.std():.0e}",
        "none",
        True,
    )
