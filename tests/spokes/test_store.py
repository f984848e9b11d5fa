import numpy as np
import pytest

from hubspoke.errors import InputError
from hubspoke.spokes.features import extract, text_inputs
from hubspoke.spokes.store import FeatureStore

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
    with pytest.raises(InputError, match="NaN"):
        lengths(Counting(np.nan), ["a"])
    assert not list(cold_cache.rglob("*.safetensors"))
