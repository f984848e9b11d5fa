"""Ordinary slips in a user's model end in the right result, or name their cause."""

import numpy as np
import pytest
import torch

import hubspoke

import lottery
import planted


@pytest.fixture
def audit(tmp_path):
    rows = planted.animal_rows(tmp_path, 9)
    return lambda model: lottery.audit(tmp_path, rows, {"m": model}, images=tmp_path)


def scorer(score=lambda self, images, texts: [len(text) for text in texts], **attributes):
    model = type("Mine", (), {"score": score})()
    vars(model).update(attributes)
    return model


def with_dropout(self, images, texts):
    return self.inner(torch.ones(len(texts), 50)).sum(dim=1)


@pytest.mark.parametrize(
    ("model", "said"),
    [
        (planted.Constant, "Pass an instance"),
        (scorer(threshold=float("nan")), "one finite number"),
        (scorer(threshold=len), "one finite number"),
        (scorer(lambda self, images, texts: ["yes"] * len(texts)), "no array of numbers"),
        (scorer(lambda self, images, texts: {"logits": torch.ones(2)}), "gave a dict"),
        (scorer(with_dropout, inner=torch.nn.Dropout()), "Dropout in training mode"),
    ],
)
def test_a_slip_in_an_object_is_named(audit, model, said):
    with pytest.raises(hubspoke.InputError, match=said):
        audit(model)


@pytest.mark.slow
def test_a_reused_buffer_and_a_threshold_in_a_tensor_give_the_plain_result(audit):
    def in_a_buffer(self, images, texts):
        self.buffer[: len(texts)] = [len(text) for text in texts]
        return self.buffer[: len(texts)]

    expected = planted.logits(audit(scorer(threshold=12.0)).folder)
    attributes = {"buffer": np.zeros(99), "inner": torch.nn.Dropout()}
    found = audit(scorer(in_a_buffer, threshold=torch.tensor(12.0), **attributes))
    np.testing.assert_array_equal(planted.logits(found.folder), expected)


def test_an_unused_score_method_is_pointed_out(audit):
    def encode(inputs):
        return np.ones((len(inputs), 2))

    run = audit(scorer(encode_images=encode, encode_texts=encode))
    assert any("score() was not called" in warning for warning in run.warnings)
