"""RSA with no sort, against scipy, on the spaces that could fool a histogram."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import rankdata

import hubspoke
from hubspoke.measures import ranks
from hubspoke.measures.rsa import rsa_jackknife

ITEMS = 1100
rng = np.random.default_rng(0)
BASE = rng.normal(size=(ITEMS, 48))
OTHER = BASE[:, :30] + rng.normal(size=(ITEMS, 30))
SIGNS = np.where(BASE[:, :1] > 0, 1, -1)
SPACES = {
    "smooth": BASE,
    "tight": BASE + 32,
    "very tight": BASE + 3000,
    "tight with an outlier": np.vstack([-np.ones(48), BASE[1:] + 300]),
    "two tight clusters": BASE + 3000 * SIGNS,
    "repeated rows": BASE[np.arange(ITEMS) % 700],
    "a few distinct rows": BASE[BASE[:, :30].argmax(axis=1)],
    "binary": BASE[:, :12] >= np.minimum(0.5, BASE[:, :12].max(axis=1, keepdims=True)),
    "one-hot": np.eye(5)[BASE[:, :5].argmax(axis=1)],
    "sparse": BASE * (np.sort(BASE)[:, -3:-2] <= BASE),
    "a circle": BASE[:, :2],
    "one odd row": np.vstack([BASE[0], np.ones((ITEMS - 1, 48))]),
}


def plain_ranks(space):
    return rankdata(np.round(pdist(np.asarray(space, float), "cosine"), 12))


@pytest.fixture(scope="module")
def others_ranks():
    return [plain_ranks(OTHER), plain_ranks(SPACES["a few distinct rows"])]


@pytest.mark.slow
@pytest.mark.parametrize("name", SPACES)
def test_binned_ranks_agree_with_scipy(name, others_ranks):
    space = SPACES[name]
    found = hubspoke.rsa_matrix([space, OTHER, SPACES["a few distinct rows"], space])
    expected = [*np.corrcoef([plain_ranks(space), *others_ranks])[0, 1:], 1]
    np.testing.assert_allclose(found[0, 1:], expected, atol=1e-5)


def test_computing_the_products_twice_gives_what_keeping_them_does(monkeypatch):
    kept = hubspoke.rsa(BASE, OTHER)
    monkeypatch.setattr(ranks, "_MOST_KEPT", 0)
    assert hubspoke.rsa(BASE, OTHER) == kept


def test_the_binned_jackknife_agrees_with_the_sorted_one(monkeypatch):
    binned = rsa_jackknife([BASE, OTHER])
    monkeypatch.setattr(ranks, "_MOST_SORTED", ITEMS)
    np.testing.assert_allclose(binned, rsa_jackknife([BASE, OTHER]), atol=1e-6)


def test_a_large_constant_space_is_refused():
    with pytest.raises(ValueError, match="space 2 are equal"):
        hubspoke.rsa(BASE, np.outer(np.arange(1, ITEMS + 1), [1, 2, 3]))
