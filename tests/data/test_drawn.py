"""The drawn skills: true captions, nothing for a blind rule, and few photos and texts."""

import numpy as np
import polars as pl
import pytest
from scene_reader import Reader

from hubspoke.audits.naming import BLIND_RULES
from hubspoke.data.benchmark import Items
from hubspoke.data.derived.figures import Scene
from hubspoke.data.sets.drawn import FACTS, TESTS
from hubspoke.data.sets.load import load_sets
from hubspoke.models.blind_rules import BlindRule
from hubspoke.queries.query import Query


@pytest.fixture(scope="module")
def items():
    return load_sets(None).items


def test_each_caption_and_each_photo_is_true_as_often_as_false(items):
    assert list(items.benchmarks) == [f"drawn/{skill}" for skill in TESTS]
    for benchmark in items.judged:
        assert len(benchmark.shape.items) == benchmark.rows["cluster"].n_unique() == 200
        for side in ("caption", "photo"):
            assert set(benchmark.rows.group_by(side).agg(pl.mean("foiled"))["foiled"]) == {0.5}


@pytest.mark.slow
@pytest.mark.parametrize("rule", BLIND_RULES)
def test_every_blind_rule_is_at_chance(items, rule):
    model = BlindRule(BLIND_RULES[rule])
    for name, benchmark in items.benchmarks.items():
        rows = items.rows_of(name)
        found = benchmark.shape.scores(
            -model.compute(items, Query("", "score", rows, rows))["score"]
        )
        for metric in ("pairwise_accuracy", "match_score", "auroc"):
            assert found[metric].value == pytest.approx(0.5)


@pytest.mark.slow
def test_the_pixels_bear_out_each_true_caption_and_no_foil():
    reader = Reader()
    for benchmark in load_sets(None, limit=15).items.judged:
        opened = {name: photo.open() for name, photo in benchmark.photos.items()}
        photos, captions, foiled = benchmark.rows.select("photo", "caption", "foiled")
        assert reader.score([opened[name] for name in photos], captions) == (~foiled).to_list()


def test_the_order_of_mention_tells_nothing(items):
    def share(skill, pattern):
        rows = items.benchmarks[f"drawn/{skill}"].rows.filter(pl.col("photo").str.ends_with("base"))
        return rows.filter(~pl.col("foiled"))["caption"].str.contains(pattern).mean()

    shares = share("negation", "^no"), share("position", "left"), share("size", "large")
    assert shares == pytest.approx((0.5, 0.5, 0.5), abs=0.1)


def test_the_skills_share_their_photos_even_under_a_limit(items):
    assert len(items.photos) == 200 * 8
    assert len(items.texts) < 550
    assert len(Items(items.benchmarks[f"drawn/{s}"] for s in ("binding", "size")).photos) == 200 * 3
    assert len(load_sets(None, limit=10).items.photos) == 10 * 8


def test_nothing_is_drawn_until_it_is_opened(monkeypatch):
    monkeypatch.setattr(Scene, "open", None)
    assert load_sets(None, limit=3).items.photos


def test_no_figure_leaves_its_photo_or_touches_another(items):
    for scene in items.photos:
        places, radii = np.hsplit(np.array([figure[2:] for figure in scene.figures]), [2])
        assert (np.minimum(places, 1 - places) > radii).all()
        gaps = np.linalg.norm(places[:, None] - places, axis=2) - radii - radii.T
        assert (gaps[np.triu_indices(len(gaps), 1)] > 0).all()


def test_a_rows_facts_hold_in_the_scene_of_which_its_caption_is_true(items):
    for benchmark in items.judged:
        for photo, facts, foiled in benchmark.rows.select("photo", FACTS, "foiled").rows():
            figures = benchmark.photos[photo].figures
            known = {["two", "three", "four", "five"][len(figures) - 2]}
            for colour, shape, x, _, radius in figures:
                place = "left" if x < 0.5 else "right"
                known |= {colour, shape, f"{colour} {shape}", f"{colour} {place}"}
                known |= {f"{shape} {place}", "large" * (radius > 0.2), "small" * (radius < 0.1)}
            assert (set(facts.split(", ")) <= known) != foiled
