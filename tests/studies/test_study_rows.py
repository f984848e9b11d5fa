"""A study's rows equal plain computations on what its folder stores."""

from unittest import mock

import numpy as np
import polars as pl
import pytest
import torch
from scipy.spatial.distance import pdist
from scipy.special import expit

import hubspoke
from hubspoke.data.captions import normalise

import official
import planted
import planted_spokes

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Each photo has one pair, so the test split's true captions are those of Figure 4."""
    folder = tmp_path_factory.mktemp("animals")
    hub = '[hubs.paper]\nfusion = "product"\nscaling = "standardise"\nwidth = 16\ntwin = false\n'
    rows = planted.animal_rows(folder, 500)[::2]
    study = planted.write_study(folder, rows, hub + 'tasks = ["matching"]\n')
    with planted.plain_spokes(), mock.patch("hubspoke.pipeline.write_report"):
        return hubspoke.run(study, out=folder / "run", settings={"seeds": [0, 1]})


def value(run, analysis, **labels):
    rows = run.results.filter(analysis=analysis, **labels)
    return (rows if "seed" in labels else rows.filter(pl.col("seed").is_null()))["value"].item()


def predictions(run, model):
    stored = pl.read_parquet(run.folder / "predictions.parquet")
    return stored.filter(pl.col("condition").is_null(), model=model)


def test_confidence_is_accuracy_at_each_threshold_on_the_probability_of_a_foil(run):
    rows = predictions(run, "random").filter(seed=1)
    says_foil = expit(rows["logit"].to_numpy())[:, None] > np.arange(50, 71) / 100
    curve = (says_foil == rows["foiled"].to_numpy()[:, None]).mean(axis=0)
    found = run.results.filter(analysis="confidence", model="random", metric="accuracy", seed=1)
    assert np.ptp(curve) > 0.01
    np.testing.assert_allclose(found.sort("step")["value"], curve)
    mean = value(run, "confidence", model="random", metric="mean_accuracy", seed=1)
    assert mean == pytest.approx(curve.mean())


def test_the_score_for_a_word_is_that_of_the_pairs_whose_foil_has_it(run):
    rows = predictions(run, "random")
    pairs = rows.filter("foiled").join(rows.filter(~pl.col("foiled")), ["seed", "pair"])
    scores = []
    for word in planted.ANIMALS:
        of_word = pairs.filter(pl.col("caption").str.contains(f"a {word} "))
        scores.append((of_word["logit"] > of_word["logit_right"]).mean())
        assert value(run, "foil_by_word", model="random", condition=word) == pytest.approx(
            scores[-1]
        )
    assert len(set(scores)) > 3


def test_rsa_and_cka_are_those_of_the_stored_hubs_on_the_true_test_captions(run):
    originals = predictions(run, "random").filter(seed=0, foiled=False)
    photos = [planted.photo(run.folder.parent / "photos" / name) for name in originals["photo"]]
    spaces = {
        "vision": planted_spokes.PixelSpoke().encode(photos),
        "language": planted_spokes.WordSpoke().encode(list(map(normalise, originals["caption"]))),
    }
    inputs = list(map(torch.from_numpy, spaces.values()))
    for model in ("random", "fully_foil"):
        spaces[model] = run.hub(model, seed=1)(*inputs).detach().numpy()
    for model, versus in (
        ("random", "fully_foil"),
        ("fully_foil", "vision"),
        ("random", "language"),
    ):
        for name, measure in (("rsa", hubspoke.rsa), ("cka", hubspoke.cka)):
            found = value(run, name, model=model, versus=versus, seed=1)
            assert found == pytest.approx(measure(spaces[model], spaces[versus]), abs=1e-4)


def test_compression_is_the_labels_over_their_bits_and_high_only_for_a_hub_that_helps(run):
    labels = value(run, "datasets", dataset="foil", condition="train", metric="items")
    compression = {}
    for model in ("random", "matching"):
        compression[model] = value(run, "transfer", model=model, metric="compression")
        bits = value(run, "transfer", model=model, metric="bits")
        assert compression[model] == pytest.approx(labels / bits, rel=0.05)
    assert 0.8 < compression["random"] < 1.3 < compression["matching"]
    gain = value(run, "difference", model="matching", versus="random", metric="compression")
    assert gain == pytest.approx(compression["matching"] - compression["random"])


@pytest.mark.usefixtures("plain_spokes", "no_report")
def test_density_is_the_mean_cosine_over_a_tasks_distinct_inputs(tmp_path):
    official.write_paper_data(tmp_path)
    settings = {"seeds": [0], "training.max_epochs": 1, "training.head_width": 8}
    settings |= {"hubs.paper.width": 8, "hubs.paper.tasks": ["vqa"]}
    run = hubspoke.run(official.write_study(tmp_path), out=tmp_path / "run", settings=settings)
    photos = [planted.photo(path) for path in (tmp_path / "train2014").iterdir()]
    answers = [*official.CATEGORIES.values(), *map(str, range(12))]
    for spoke, role, vectors in (
        ("vision", "input", planted_spokes.PixelSpoke().encode(photos)),
        (
            "language",
            "input",
            planted_spokes.WordSpoke().encode([f"What is thing {n}?" for n in "012"]),
        ),
        ("language", "candidates", planted_spokes.WordSpoke().encode(answers)),
    ):
        found = value(run, "density", model=spoke, condition=role)
        assert found == pytest.approx(1 - pdist(vectors, "cosine").mean(), abs=1e-6)
