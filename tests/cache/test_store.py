from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest

from hubspoke.cache import shards
from hubspoke.cache.store import FeatureStore
from hubspoke.errors import InputError
from hubspoke.spokes.features import extract, text_inputs
from hubspoke.tools.cache import clear_cache

pytestmark = pytest.mark.usefixtures("cold_cache")


class Counting:
    def __init__(self, factor=1.0):
        self.identity, self.factor, self.seen = {"model": "m", "weights": str(factor)}, factor, []

    def encode(self, texts):
        self.seen += texts
        return np.array([[self.factor * len(text)] for text in texts], np.float32)


def lengths(spoke, texts):
    features = extract(FeatureStore(spoke), text_inputs(texts), description="")
    return features.lookup(texts)[:].ravel().tolist()


def test_each_distinct_input_is_encoded_once_across_studies():
    spoke = Counting()
    assert lengths(spoke, ["ccc", "a", "ccc"]) == [3, 1, 3]
    assert lengths(spoke, ["bb", "ccc"]) == [2, 3]
    assert spoke.seen == ["a", "ccc", "bb"]


def test_other_weights_never_get_stored_vectors():
    lengths(Counting(), ["a"])
    assert lengths(Counting(2.0), ["a"]) == [2]


def test_a_truncated_shard_is_encoded_again(cold_cache):
    lengths(Counting(), ["a", "bb"])
    (shard,) = cold_cache.rglob("*.safetensors")
    shard.write_bytes(shard.read_bytes()[:-3])
    assert lengths(Counting(), ["a", "bb"]) == [1, 2]


def test_a_nan_is_never_stored(cold_cache):
    with pytest.raises(InputError, match='NaN or infinity for the text "a", and for 1 more'):
        lengths(Counting(np.nan), ["a", "bb"])
    assert not list(cold_cache.rglob("*.safetensors"))


def test_writers_that_share_a_store_and_its_index_lose_no_vector(monkeypatch):
    def fill(first):
        for start in range(first, 120, 6):
            assert lengths(Counting(), texts[start : start + 3]) == expected[start : start + 3]

    monkeypatch.setattr(shards, "_MOST_OUTSIDE_THE_INDEX", 2)
    expected = list(range(1, 121))
    texts = ["a" * count for count in expected]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(fill, (0, 2, 4)))
    assert lengths(spoke := Counting(), texts) == expected
    assert not spoke.seen


def test_the_index_spares_opening_shards_and_no_loss_or_damage_misleads_it(cold_cache, monkeypatch):
    monkeypatch.setattr(shards, "_MOST_OUTSIDE_THE_INDEX", 2)
    rng, texts = np.random.default_rng(0), ["a" * count for count in range(1, 200)]
    for _ in range(60):
        asked = rng.choice(texts, rng.integers(1, 9)).tolist()
        assert lengths(Counting(), asked) == list(map(len, asked))
        files = sorted(path for path in cold_cache.rglob("*") if path.is_file())
        file, harm = files[-1 if rng.random() < 0.2 else rng.integers(len(files))], rng.integers(6)
        if harm == 0:
            file.unlink()
        elif harm < 3:
            file.write_bytes(file.read_bytes()[:-3] if harm == 1 else bytes(file.stat().st_size))
    assert lengths(Counting(), texts) == list(range(1, 200))
    monkeypatch.setattr(shards, "_digests_in", opened := mock.Mock(wraps=shards._digests_in))
    assert lengths(spoke := Counting(), texts[:5]) == [1, 2, 3, 4, 5]
    assert not spoke.seen
    assert len({call.args for call in opened.call_args_list}) < len(files) / 2
    clear_cache()
    assert not list(cold_cache.iterdir())
