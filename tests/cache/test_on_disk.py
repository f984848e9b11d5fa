import pickle

import numpy as np
import pytest

from hubspoke.cache import on_disk, store
from hubspoke.cache.on_disk import RowsOnDisk, collect, subset
from hubspoke.cache.stages import array_digest
from hubspoke.errors import InputError
from hubspoke.spokes.features import Lookup, extract, text_inputs
from hubspoke.spokes.precomputed import PrecomputedTexts, save_vectors

VECTORS = np.random.default_rng(0).standard_normal((50, 7), np.float32)


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(on_disk, "MOST_BYTES_IN_MEMORY", 100)
    monkeypatch.setattr(on_disk, "_PART", 8)
    monkeypatch.setattr(store, "_PART", 4)


@pytest.fixture
def stored(tmp_path):
    return collect(iter(np.split(VECTORS, [10, 11, 40])), len(VECTORS), tmp_path / "vectors")


def test_any_rows_are_read_as_an_array_would_give_them(stored):
    rng = np.random.default_rng(0)
    assert isinstance(stored, RowsOnDisk)
    for size in (0, 1, 2, 30, (4, 5), 200):
        rows = rng.integers(50, size=size)
        for wanted in (rows, np.sort(rows), slice(3, 3 + rows.size), slice(None, None, -2)):
            assert np.array_equal(stored[wanted], VECTORS[wanted])


def test_a_subset_has_an_arrays_digest_and_moments_in_any_process(stored):
    rows = np.arange(1, 50, 2)
    part = pickle.loads(pickle.dumps(subset(subset(stored, np.arange(50)[::-1]), rows)))
    plain = VECTORS[::-1][rows]
    assert array_digest(part) == array_digest(plain)
    expected = plain.mean(axis=0, dtype=float), plain.std(axis=0, dtype=float)
    np.testing.assert_allclose(Lookup(part, rows).moments, expected, 1e-12)


def test_few_vectors_stay_in_memory(tmp_path):
    assert np.array_equal(collect(iter(VECTORS[:3, None]), 3, tmp_path / "vectors"), VECTORS[:3])
    assert not list(tmp_path.iterdir())


def test_a_killed_runs_file_is_written_over(stored):
    assert np.array_equal(collect(iter([-VECTORS]), 50, stored.path)[:], -VECTORS)


@pytest.mark.parametrize("harm", [lambda path: path.unlink(), lambda path: path.write_text("cut")])
def test_a_harmed_file_is_never_read_as_vectors(stored, harm):
    harm(stored.path)
    with pytest.raises(InputError, match="removed or cut during the run"):
        stored[:1]


def test_all_inputs_without_a_stored_vector_are_counted_at_once(tmp_path):
    save_vectors(tmp_path / "texts.npy", VECTORS[:3], ["0", "1", "2"])
    texts = store.Store(PrecomputedTexts(tmp_path / "texts.npy"))
    with pytest.raises(InputError, match="no vector for 17 inputs"):
        extract(texts, text_inputs(map(str, range(20))), description="", spill=tmp_path / "spill")
