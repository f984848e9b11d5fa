"""A dry run counts the very passes that the run makes, and a score may be missing."""

import itertools
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import hubspoke
from benchmarks.inside_worlds import Layered
from hubspoke import pipeline
from hubspoke.cache.store import Store
from hubspoke.models import kinds
from hubspoke.models.model import Model, ModelInfo
from hubspoke.models.pair_scorer import Pair
from hubspoke.runs.snapshot import read_run

import planted
import tiny
import tiny_generative
from frozen_runs import NoisyScorer, NoisyTowers


@pytest.fixture
def world(tmp_path, monkeypatch, cold_cache, no_export, plain_spokes):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(pipeline, "write_report", lambda folder: None)
    return {"foils": planted.animal_rows(tmp_path, 12), "images": "photos", "controls": 10}


@pytest.fixture
def passes(monkeypatch):
    """What reaches any encoder from now on. Nothing may, once the plan's work is done."""
    made, encode, read = Counter(), Store._encode, pipeline.read_outputs

    def counting(store, inputs):
        assert not made["finished"], "an input was left out of the plan"
        if not isinstance(inputs[0], Pair):
            made["texts" if isinstance(inputs[0], str) else "photos"] += len(inputs)
        elif inputs[0].photo is None:
            made["texts"] += len(inputs)
        else:
            made["photos"] += len(list(itertools.groupby(inputs, lambda pair: pair.photo)))
            made["pairings"] += sum(map(getattr(store.spoke, "pass_count", lambda _: 1), inputs))
        return encode(store, inputs)

    def finishing(plan):
        made["finished"] = 1
        return read(plan)

    monkeypatch.setattr(Store, "_encode", counting)
    monkeypatch.setattr(pipeline, "read_outputs", finishing)
    return made


def saved(save, kind):
    save(kind, Path(kind))
    return kind


KINDS = {
    "an object with towers": lambda: NoisyTowers(0.4),
    "an object that scores": NoisyScorer,
    "a stored hub": lambda: shutil.copytree(STUDY, Path("study")) / "hubs/vqa",
    "a dual encoder": lambda: saved(tiny.save_checkpoint, "siglip"),
    "a loaded dual encoder": lambda: tiny.save_checkpoint("clip", "clip"),
    "a matching head": lambda: saved(tiny.save_checkpoint, "blip"),
    "a generative model": lambda: saved(tiny_generative.save_generative, "llava"),
    "one with a blind self": lambda: saved(tiny_generative.save_generative, "paligemma"),
    "a loaded generative model": lambda: tiny_generative.save_generative("llava", "llava"),
}
STUDY = Path(__file__).parents[1] / "formats/2/study"


@pytest.mark.parametrize(
    "kind", [*list(KINDS)[:3], *(pytest.param(k, marks=pytest.mark.slow) for k in list(KINDS)[3:])]
)
def test_a_dry_run_counts_the_passes_that_the_run_makes_cold_and_in_part_cached(
    world, passes, kind
):
    model = {"m": KINDS[kind]()}
    for rows in (world["foils"][:20], world["foils"]):
        options = world | {"foils": rows}
        forecasts = hubspoke.audit(model, **options, dry_run=True).models.values()
        assert not passes
        hubspoke.audit(model, **options)
        del passes["finished"]
        assert passes.total() > 0
        assert sum((Counter(forecast.passes) for forecast in forecasts), Counter()) == passes
        passes.clear()


def test_the_pairings_counted_are_those_that_an_object_is_handed(world):
    class Counting(Layered):
        pairs = 0

        def layer_vectors(self, images, texts):
            self.pairs += len(texts)
            return super().layer_vectors([image.resize((16, 16)) for image in images], texts)

    expected = hubspoke.audit({"m": Counting()}, **world, dry_run=True).models["m"].passes
    hubspoke.audit({"m": (model := Counting())}, **world)
    assert expected["pairings"] == model.pairs


class Squeamish(Model):
    """Prefers short texts, and gives no score for those with a word."""

    info = ModelInfo(identity={"model": "squeamish"}, gets_maps=False)

    def __init__(self, word):
        self._word = word

    def compute(self, items, query):
        texts = [items.texts[place] for place in items.text_of[query.texts]]
        missing = np.array(["refused" if self._word in text.split() else "" for text in texts])
        scores = np.where(missing == "", [-len(text) for text in texts], np.nan)
        return {"score": scores[None], "missing": missing} if query.output == "score" else {}


@pytest.fixture
def squeamish(monkeypatch):
    def open_model(source):
        return Squeamish(source.place[1:]) if str(source.place).startswith("!") else None

    monkeypatch.setattr(kinds, "KINDS", (open_model, *kinds.KINDS))


@pytest.mark.usefixtures("squeamish")
def test_an_item_with_a_missing_score_is_left_out_for_every_model_with_the_reason(world):
    kept = [row for row in world["foils"] if "cat" not in row["caption"] + row["foil"]]
    models = {"other": NoisyScorer(), "m": "!cat"}
    run = hubspoke.audit(models, **world)
    (card,) = read_run(run.folder).cards.sets
    assert 10 < len(kept) == card.items_scored < card.items_read == 24
    assert card.items_left_out == {"with no score from m (refused)": 24 - len(kept)}
    plain = {"analysis": "foil", "metric": "pairwise_accuracy", "model": "other"}
    expected = hubspoke.audit(models, **world | {"foils": kept}).results.filter(**plain)
    assert run.results.filter(**plain).row(0) == expected.row(0)


@pytest.mark.usefixtures("squeamish")
def test_a_model_that_scores_nothing_is_refused_with_its_reason(world):
    with pytest.raises(hubspoke.InputError, match="m gave no score for too many items: refused"):
        hubspoke.audit({"m": "!a"}, **world)
