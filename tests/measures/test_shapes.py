import math
import tracemalloc

import numpy as np
import pytest
from scipy.stats import mannwhitneyu
from sklearn.metrics import roc_auc_score

from hubspoke.measures.interventions import (
    one_of_each,
    rows_of_other_photos,
    spread_over_clusters,
    variance_parts,
)
from hubspoke.measures.projection import additive_pairings, additive_projection
from hubspoke.measures.ranking import hits_and_ranks
from hubspoke.measures.shapes.foils import shape_of
from hubspoke.measures.shapes.ranked import Choice, PhotoChoice

ROWS = np.arange(400)
TRUTH = shape_of(ROWS % 2 == 1, ROWS // 8, ROWS // 2)


def test_a_subset_that_parts_a_pair_leaves_its_row_alone():
    part = TRUTH.subset((ROWS > 0) & (ROWS < 5))
    assert part.pair.tolist() == [-1, 1, 1, -1]
    assert (len(part.items), part.items.rows_of(0).tolist()) == (1, [1, 2])


def test_a_constant_scorer_gets_half_credit():
    scores = TRUTH.scores(np.full((1, 400), 3.0))
    assert {name: score.value for name, score in scores.items()} == {
        "accuracy": 0.5,
        "original_accuracy": 0,
        "foiled_accuracy": 1,
        "foil_rate": 1,
        "auroc": 0.5,
        "pairwise_accuracy": 0.5,
        "ties": 1,
    }


def test_pairs_are_found_in_any_row_order():
    truth = shape_of(np.array([1, 0, 0, 1, 1], bool), np.zeros(5, int), np.array([7, 2, 7, -1, 2]))
    logits = np.array([[1.0, 5, 0, 9, 5]])
    assert truth.pairwise_accuracy(logits).value == 0.75


def test_auroc_and_its_error_agree_with_scikit_learn_and_resampling():
    rng = np.random.default_rng(0)
    logits = np.round(rng.normal(size=400) + TRUTH.foiled * rng.normal(1, 1, 50)[TRUTH.clusters], 1)
    auroc = TRUTH.auroc(logits[None])
    assert auroc.value == pytest.approx(roc_auc_score(TRUTH.foiled, logits))
    draws = logits.reshape(50, 8)[rng.integers(50, size=(600, 50))].reshape(600, -1)
    wins = mannwhitneyu(draws[:, TRUTH.foiled], draws[:, ~TRUTH.foiled], axis=1).statistic
    resampled = wins / 200**2
    assert np.linalg.norm(auroc.influence) == pytest.approx(np.std(resampled), rel=0.1)


def test_tied_candidates_share_the_credit_and_padding_gets_none():
    scores = np.array([[2.0, 2, 1, -np.inf], [0, 3, 1, 1]])
    hits, ranks = hits_and_ranks(scores, np.array([0, 2]))
    assert hits.tolist() == [0.5, 0]
    assert ranks.tolist() == [1.5, 2.5]


def test_a_stranger_is_of_any_other_photo_and_never_of_its_own():
    clusters = np.array([3, 1, 3, 3, 2, 1])
    rng = np.random.default_rng(0)
    drawn = np.stack([rows_of_other_photos(clusters, rng) for _ in range(200)])
    for row, cluster in enumerate(clusters):
        assert set(drawn[:, row]) == set(np.flatnonzero(clusters != cluster))


def project(logits, clusters, references):
    scored = (logits(*pairings) for pairings in additive_pairings(len(clusters), references))
    return additive_projection(scored, clusters, references)


def test_the_additive_projection_reproduces_an_additive_model():
    rng = np.random.default_rng(0)
    photo, text = rng.normal(size=50)[TRUTH.clusters], rng.normal(size=400)
    references = one_of_each(TRUTH.clusters, 12, rng)
    projected = project(lambda p, t: photo[p] + text[t], TRUTH.clusters, references)
    np.testing.assert_allclose(projected, photo + text, atol=1e-12)


def test_a_captions_own_photo_does_not_leak_into_its_projection():
    def knows_only_its_own_photo(photos, texts):
        matches = TRUTH.clusters[photos] == TRUTH.clusters[texts]
        return np.where(matches & ~TRUTH.foiled[texts], -1.0, 1.0)

    references = one_of_each(TRUTH.clusters, 50, np.random.default_rng(0))
    projected = project(knows_only_its_own_photo, TRUTH.clusters, references)
    assert TRUTH.pairwise_accuracy(knows_only_its_own_photo(ROWS, ROWS)[None]).value == 1
    assert TRUTH.pairwise_accuracy(projected[None]).value == 0.5


def test_variance_parts_recover_planted_ones_even_when_inputs_are_related():
    v = np.random.default_rng(0).normal(size=(40_000, 1))
    parts = variance_parts(lambda p, t: 3 * v[p] + v[t] + 2 * v[p] * v[t], len(v))
    assert parts.mean(axis=1) == pytest.approx([9, 1, 4], abs=0.35)


def test_auroc_with_folds_counts_only_the_pairs_within_a_fold():
    rng = np.random.default_rng(0)
    foiled, folds, logits = rng.random(60) < 0.4, rng.integers(4, size=60), rng.integers(5, size=60)
    wins = [
        (np.sign(logits[foil] - logits[true]) + 1) / 2
        for foil in np.flatnonzero(foiled)
        for true in np.flatnonzero(~foiled & (folds == folds[foil]))
    ]
    truth = shape_of(foiled, np.arange(60), np.full(60, -1), folds)
    assert truth.auroc(logits[None]).value == pytest.approx(np.mean(wins))


def test_several_read_outs_are_projected_as_each_alone():
    rng = np.random.default_rng(0)
    grids, references = rng.normal(size=(2, 400, 400)), one_of_each(TRUTH.clusters, 9, rng)
    together = project(lambda p, t: grids[:, p, t], TRUTH.clusters, references)
    for grid, found in zip(grids, together, strict=True):
        alone = project(lambda p, t, grid=grid: grid[p, t], TRUTH.clusters, references)
        np.testing.assert_allclose(found, alone)


def test_a_sample_takes_a_second_row_of_a_photo_only_when_it_must():
    rng = np.random.default_rng(0)
    for limit, counts in ((30, {0, 1}), (120, {2, 3}), (999, {8})):
        rows = spread_over_clusters(TRUTH.clusters, limit, rng)
        assert len(set(rows)) == min(limit, 400)
        assert set(np.bincount(TRUTH.clusters[rows], minlength=50)) == counts


def ranked(item, foiled):
    none = np.full(len(item), -1)
    return PhotoChoice(foiled, item, none, item=item, part=none)


@pytest.mark.parametrize("seed", range(5))
def test_items_of_any_sizes_in_any_order_are_scored_as_a_plain_loop_scores_them(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, [4, 30], (20, 2))
    order = rng.permutation(sizes.sum())
    item = np.repeat(np.arange(20), sizes.sum(axis=1))[order]
    foiled = np.repeat([False, True] * 20, sizes.ravel())[order]
    logits = rng.integers(9, size=(2, len(item))) + 6.0 * foiled
    shape = ranked(item, foiled)
    for by_row, right, score in zip(
        logits, shape.is_right(logits), shape.main_score(logits).values, strict=True
    ):
        sides = [[by_row[(item == n) & (foiled == side)] for side in (0, 1)] for n in range(20)]
        assert right.tolist() == [max(trues) < min(foils) for trues, foils in sides]
        wins = [(np.sign(f - t) + 1) / 2 for trues, foils in sides for t in trues for f in foils]
        assert score == pytest.approx(np.mean(wins))
    assert shape.chance_of_item == pytest.approx(
        np.mean([1 / math.comb(t + f, t) for t, f in sizes])
    )


def test_one_item_with_many_foils_takes_no_memory_from_the_others():
    item = np.concatenate([np.zeros(2000, int), 1 + np.arange(4000) // 2])
    foiled = np.concatenate([np.arange(2000) > 0, np.arange(4000) % 2 == 1])
    tracemalloc.start()
    scores = ranked(item, foiled).scores(1.0 * foiled[None])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (scores["top1_accuracy"].value, scores["pairwise_accuracy"].n) == (1, 1999 + 2000)
    assert peak < 1000 * len(item)


def test_an_item_with_many_foils_keeps_a_few_with_their_originals():
    rows, rng = np.arange(2 * 53), np.random.default_rng(0)
    item = np.repeat([0, 1, 2], [2 * 2, 2 * 50, 2 * 1])
    shape = Choice(rows % 2 == 1, item, rows // 2, item=item, part=np.full(len(rows), -1))
    few = shape.subset(shape.few_foils(5, rng))
    assert (few.items.sizes.tolist(), (few.pair >= 0).all()) == ([1 + 2, 1 + 5, 1 + 1], True)
    assert not (shape.few_foils(5, rng) == shape.few_foils(5, rng)).all()
    assert TRUTH.few_foils(5, rng).all()


def test_auroc_gives_a_tie_half_for_each_seed_and_no_number_for_a_missing_logit():
    logits = np.random.default_rng(0).integers(3, size=(3, len(TRUTH.foiled))).astype(float)
    logits[2, 5] = np.nan
    *found, missing = TRUTH.auroc(logits).values
    assert found == pytest.approx([roc_auc_score(TRUTH.foiled, row) for row in logits[:2]])
    assert np.isnan(missing)
