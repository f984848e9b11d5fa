import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from hubspoke import linear
from hubspoke.hubs.heads import foil_layer
from hubspoke.hubs.hub import Architecture, Hub, seeded
from hubspoke.measures.shapes.foils import shape_of
from hubspoke.spokes.features import Lookup
from hubspoke.training.arrays import FoilExamples
from hubspoke.training.foil_loss import foil_backward


@pytest.mark.parametrize("onednn", {False, torch.backends.mkldnn.is_available()})
@pytest.mark.parametrize("count", [1, 37])
@pytest.mark.parametrize(
    ("architecture", "vision_dim"),
    [
        (Architecture(width=2), 9),
        (Architecture(width=12, scaling="unit", dropout=0.5), 9),
        (Architecture(width=12), 1),
        (Architecture(width=12), None),
        (Architecture("product", width=12), 9),
    ],
)
def test_the_loss_and_its_gradients_are_autograds(
    architecture, vision_dim, count, onednn, monkeypatch
):
    rng, order = np.random.default_rng(0), np.arange(50)
    vision, language = (
        Lookup(rng.standard_normal((50, dim), np.float32), order) for dim in (vision_dim or 1, 5)
    )
    truth = shape_of(rng.random(50) < 0.5, order, np.full(50, -1))
    data = FoilExamples(vision if vision_dim else vision.blank(), language, truth)
    with seeded():
        hub, layer = Hub(architecture, vision_dim or 1, 5), foil_layer(architecture.width, 0)
    rows, weights = rng.permutation(50)[:count], [*nn.ModuleList([hub, layer]).parameters()]
    with seeded():
        joint = hub(torch.from_numpy(data.vision[rows]), torch.from_numpy(language[rows]))
    plain = F.cross_entropy(layer(joint), torch.from_numpy(truth.foiled[rows]).long())
    wanted = [plain, *torch.autograd.grad(plain, weights)]

    monkeypatch.setattr(linear, "prefers_onednn", lambda: onednn)
    monkeypatch.setattr(linear, "_SMALLEST_PRODUCT", 1)
    with seeded():
        loss = foil_backward(hub, layer, data)(rows)
    torch.testing.assert_close([loss, *(weight.grad for weight in weights)], wanted)
    # A fused step of Adam walks a gradient's memory in the order of its weight's.
    assert all(weight.grad.is_contiguous() for weight in weights)
