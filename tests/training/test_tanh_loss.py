import numpy as np
import pytest
import torch
from torch.nn import functional as F

from hubspoke.hubs.heads import foil_layer
from hubspoke.training.tanh_loss import tanh_loss


@pytest.mark.parametrize(("rows", "width"), [(1, 2), (37, 50), (256, 1024)])
@pytest.mark.parametrize("scale", [0.01, 1, 300])  # The last makes logits that overflow exp.
def test_the_loss_and_its_gradients_are_torchs(rows, width, scale):
    rng = np.random.default_rng(0)
    layer, foiled = foil_layer(width, 0), rng.random(rows) < 0.5
    layer.weight.data *= scale
    sums = torch.from_numpy(3 * rng.standard_normal((width, rows), np.float32)).requires_grad_()
    plain = F.cross_entropy(layer(sums.T.tanh()), torch.from_numpy(foiled).long())
    found, wanted = (
        (loss, *torch.autograd.grad(3 * loss, [sums, layer.weight, layer.bias]))
        for loss in (tanh_loss(sums.T, layer, foiled), plain)
    )
    for ours, theirs in zip(found, wanted, strict=True):
        assert (ours - theirs).abs().max() <= 1e-4 * theirs.abs().max()


def test_a_hub_that_has_diverged_has_no_loss():
    sums = torch.tensor([[0.0, 1], [torch.nan, 1]])
    assert tanh_loss(sums, foil_layer(2, 0), np.array([True, False])).isnan()
