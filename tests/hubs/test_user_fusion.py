"""What is scored is the fusion that was trained, whatever it does with its state."""

import pytest
import torch

from hubspoke.errors import InputError
from hubspoke.hubs.hub import Architecture, Hub, hub_from_weights, seeded, weights_of
from hubspoke.hubs.user_fusion import read_user_fusion

SOURCE = """
import numpy as np
import torch
from torch.nn import functional as F

class Mine(torch.nn.Module):
    def __init__(self, vision_dim, language_dim, width):
        super().__init__()
        self.read = torch.nn.Linear(language_dim, width)
        sketch = torch.randn(vision_dim, width)
        {}

    def forward(self, vision, language):
        {}
        return (vision @ torch.as_tensor(self.sketch)) * self.read(language)
"""


def architecture(tmp_path, keeping, doing="pass"):
    (tmp_path / "mine.py").write_text(SOURCE.format(keeping, doing))
    return Architecture(
        "Mine", width=4, source=read_user_fusion(tmp_path / "mine.py", "Mine", 4, {})
    )


@pytest.mark.parametrize(
    "keeping",
    ["self.sketch = sketch", "self.register_buffer('sketch', sketch, persistent=False)"],
)
def test_a_fixed_random_tensor_is_saved_with_the_weights(tmp_path, keeping):
    design = architecture(tmp_path, keeping, "vision *= 2")
    with seeded("another draw"):
        live = Hub(design, 6, 5).eval()
    inputs, weights = (torch.ones(2, 6), torch.ones(2, 5)), weights_of(live)
    assert torch.equal(hub_from_weights(design, weights)(*inputs), live(*inputs))
    assert inputs[0].eq(1).all()
    del weights["fusion.module.sketch"]  # As in a run of format 1.
    assert torch.equal(*(hub_from_weights(design, weights)(*inputs) for _ in range(2)))


@pytest.mark.parametrize(
    ("keeping", "doing", "cause"),
    [
        ("self.sketch = sketch.numpy()", "pass", "state outside its state_dict"),
        ("self.sketch = sketch", "vision = F.dropout(vision)", "two outputs for one input"),
    ],
)
def test_a_fusion_that_cannot_be_scored_as_trained_is_refused(tmp_path, keeping, doing, cause):
    with pytest.raises(InputError, match=cause):
        architecture(tmp_path, keeping, doing)
