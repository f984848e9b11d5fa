"""Needs the `use` extra, which `make dist-check` installs."""

import numpy as np
import pytest

from hubspoke.spokes.use_spoke import UseSpoke

tf = pytest.importorskip("tensorflow")


class Encoder(tf.Module):
    """It is called as USE is: strings in, (batch, 512) out."""

    def __init__(self):
        self.table = tf.Variable(tf.random.stateless_normal([97, 512], seed=[0, 0]))

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
    def __call__(self, texts):
        words = tf.strings.to_hash_bucket_fast(tf.strings.split(texts), 97)
        return tf.math.l2_normalize(tf.reduce_sum(tf.gather(self.table, words), axis=1), axis=1)


@pytest.mark.slow
def test_a_saved_model_gives_its_own_vectors(tmp_path):
    tf.saved_model.save(encoder := Encoder(), str(tmp_path))
    texts = [f"a cat on bench {number}" for number in range(300)]
    np.testing.assert_allclose(UseSpoke(str(tmp_path)).encode(texts), encoder(texts), atol=1e-6)
