"""Multiple choice on SmolVLM beside a plain loop, a server kept busy, and real servers' answers."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

import hubspoke
from benchmarks import sugarcrepe, vqa_tables
from benchmarks.generative import NAME, SETTINGS, plain_model, scorer
from benchmarks.loopback import serving
from benchmarks.timing import Line, agree, side_by_side
from hubspoke.data.benchmark import Items
from hubspoke.data.sets.load import load_sets
from hubspoke.models.generative.scorer import LetterScorer
from hubspoke.models.kinds import open_model
from hubspoke.models.pair_scorer import Pair
from hubspoke.models.prompt_settings import PromptSettings
from hubspoke.models.source import ModelSource
from hubspoke.queries.query import Query

QUESTIONS, SLOTS, DELAY, PHOTOS = 12, 16, 0.5, 200
SERVERS = "HUBSPOKE_BENCH_SERVERS"


def circular(repeats: int) -> Iterator[Line]:
    """Both ask all four rotations, and take turns question by question."""
    work = f"SmolVLM on {QUESTIONS} questions in 4 rotations"
    if not sugarcrepe.is_present():
        yield Line(work, sugarcrepe.ABSENT, "3 times", False)
        return
    (benchmark,) = _items(QUESTIONS).judged
    model, seconds, found = LetterScorer(scorer().backend), np.zeros(2), []
    showings = benchmark.rows.filter(letter=0).partition_by("question")
    model.encode([Pair(benchmark.photos[showings[0]["photo"][0]], showings[0]["request"][0])])
    model.release()  # Or the first photo would be kept from that trial.
    _ = model.backend.passes, plain_model()
    for rows in showings:
        photo, requests = benchmark.photos[rows["photo"][0]], rows["request"].to_list()
        mine, theirs = side_by_side(
            lambda p=photo, r=requests: model.encode([Pair(p, each) for each in r])[:, :4].argmax(
                1
            ),
            lambda p=photo, r=requests: [_plain_letter(p.open(), each) for each in r],
            repeats=1,
        )
        seconds += mine.median, theirs.median
        found += list(mine.answer != theirs.answer)
    agree(sum(found), 0, "The answers")
    ratio = seconds[1] / seconds[0]
    measured = f"{seconds[0]:.1f} s; a plain loop {seconds[1]:.0f} s: {ratio:.1f} times"
    yield Line(work, f"{measured}, with the same {len(found)} letters", "3 times", ratio >= 3)


@torch.no_grad()
def _plain_letter(photo: Image.Image, request: str) -> int:
    """Generates the answer, as other harnesses do, and stops at its letter."""
    model, processor = plain_model()
    content = [{"type": "image"}, {"type": "text", "text": request}]
    prompt = processor.apply_chat_template(
        [{"role": "user", "content": content}], add_generation_prompt=True
    )
    inputs = processor(images=[photo], text=prompt, return_tensors="pt", **SETTINGS)
    said = model.generate(**inputs, max_new_tokens=3, do_sample=False)[
        0, inputs.input_ids.shape[1] :
    ]
    return "ABCD".index(processor.decode(said).replace("Answer:", "").strip()[0])


def served(repeats: int) -> Iterator[Line]:
    """The server shares this process. Its limit is its slots over its delay."""
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch:
        rows = []
        for number in range(PHOTOS):
            coarse = Image.fromarray(rng.integers(0, 256, (30, 40, 3), np.uint8))
            coarse.resize((640, 480)).save(photo := Path(scratch, f"{number}.jpg"))
            asked = (f"Is there a {thing} in photo {number}?" for thing in ("cat", "dog"))
            rows += [{"image": photo, "question": q, "label": n} for n, q in enumerate(asked)]
        with serving(lambda *_: {"yes": 0.6, "no": 0.4}, slots=SLOTS, delay=DELAY) as server:
            hubspoke.audit(server.url, foils=rows, no_inside=True, out=Path(scratch, "run"))
    starts, ends = np.array(server.spans).T
    share = len(starts) * DELAY / SLOTS / (ends.max() - starts.min())
    alone = int((starts[1:] >= ends[:-1]).argmin())
    after = (len(starts) - alone) * DELAY / SLOTS / (ends.max() - starts[alone:].min())
    yield Line(
        f"{len(rows)} yes/no questions on photos of 640 by 480, to {SLOTS} slots of {DELAY} s",
        f"{len(starts):,} requests at {share:.0%} of the server's limit; {after:.0%} after the "
        f"{alone} that try it",
        "90%",
        share >= 0.9,
    )


def agreement(repeats: int) -> Iterator[Line]:
    """Asks each server that `HUBSPOKE_BENCH_SERVERS` lists, with spaces between."""
    work = f"SmolVLM's letters on {vqa_tables.QUESTIONS} questions"
    if not (sugarcrepe.is_present() and (servers := os.environ.get(SERVERS, "").split())):
        yield Line(work, f"not run: set {SERVERS} to the servers' addresses", "95%", False)
        return
    items = _items(vqa_tables.QUESTIONS, of_a_photo=3)
    local = _scores(NAME, items, prompt_settings=PromptSettings(processor=SETTINGS))
    for address in servers:
        found = _scores(address, items, concurrency=1)
        is_same = found.argmax(axis=1) == local.argmax(axis=1)
        measured = f"{is_same.mean():.0%} as local"
        if not is_same.all():
            best, second = np.sort(np.exp(local[~is_same]), axis=1)[:, :-3:-1].T
            measured += f". On the others, the local lead is at most {(best - second).max():.0%}"
        yield Line(f"{work}, from {address}", measured, "95%", is_same.mean() >= 0.95)


def _items(questions: int, *, of_a_photo: int = 1) -> Items:
    table = vqa_tables.choice_table(questions, of_a_photo=of_a_photo)
    return load_sets(table, images=vqa_tables.FOLDERS).items


def _scores(model: str, items: Items, **settings: Any) -> np.ndarray:
    """(questions, options), in their first order."""
    opened, shape = open_model(ModelSource(model, model, False, **settings)), items.judged[0].shape
    rows = np.flatnonzero(shape.main_rows)
    return opened.compute(items, Query("", "score", rows, rows))["score"].reshape(-1, 4)
