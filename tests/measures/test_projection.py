"""Rounding neither makes a tie in the additive projection nor breaks one."""

import numpy as np
import pytest

from hubspoke.measures.projection import additive_pairings, additive_projection

CLUSTERS = np.arange(200) // 2
REFERENCES = np.arange(0, 28, 4)


def project(logits):
    scored = (logits(*pairings) for pairings in additive_pairings(len(CLUSTERS), REFERENCES))
    return additive_projection(scored, CLUSTERS, REFERENCES)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_an_additive_model_with_many_ties_is_exactly_its_own_projection(dtype):
    rng = np.random.default_rng(0)
    photo, text = rng.choice([0.1, 7.3], 100)[CLUSTERS], rng.choice([0.3, 41.7, -2.9], 200)
    photo, text = photo.astype(dtype), text.astype(dtype)
    assert np.array_equal(project(lambda p, t: photo[p] + text[t]), photo + text)


@pytest.mark.parametrize("has_photo", [False, True])
def test_tiny_likelihoods_keep_their_order_beside_large_ones(has_photo):
    rng = np.random.default_rng(0)
    photo = rng.uniform(0.5, 1, 100)[CLUSTERS] if has_photo else np.ones(200)
    text = rng.uniform(0.1, 1, 200) * np.where(CLUSTERS % 4, 1e-20, 1)
    projected = project(lambda p, t: photo[p] * text[t])
    assert np.array_equal(projected[::2] > projected[1::2], text[::2] > text[1::2])
    assert (projected[::2] != projected[1::2]).all()


def test_merging_among_tiny_scores_is_not_taken_for_rounding():
    def logits(photos, texts):
        matches = (CLUSTERS[photos] == CLUSTERS[texts]) & (texts % 2 == 0)
        return np.where(texts == 199, 1.0, 1e-20 * (1 + matches))

    projected = project(logits)
    assert np.array_equal(projected[:198:2], projected[1:198:2])


def test_the_same_terms_in_another_order_tie():
    values = np.random.default_rng(0).random(len(REFERENCES))
    place = dict(zip(REFERENCES.tolist(), range(len(values)), strict=True))

    def logits(photos, texts):
        return values[(np.array([place.get(photo, 0) for photo in photos // 2 * 2]) + texts) % 7]

    projected = project(logits)[28:]
    assert np.array_equal(projected[::2], projected[1::2])
