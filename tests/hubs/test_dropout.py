import pytest
import torch

from hubspoke.hubs.dropout import Dropout
from hubspoke.hubs.hub import seeded


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_it_drops_and_scales_as_torch_does(share):
    inputs = torch.ones(400, 500, requires_grad=True)
    with seeded("test"):
        ours, plain = Dropout(share)(inputs), torch.nn.Dropout(share)(inputs)
    assert ours.dtype == plain.dtype
    torch.testing.assert_close(ours.unique(), plain.unique())
    assert float((ours == 0).float().mean()) == pytest.approx(share, abs=0.005)
    ours.sum().backward()
    assert torch.equal(inputs.grad, ours)


def test_each_mask_is_new_and_follows_from_the_seed():
    def masks(seed):
        with seeded(seed):
            return [Dropout(0.5)(torch.ones(20, 20)).tolist() for _ in range(2)]

    assert masks(0) == masks(0) != masks(1)
    assert masks(0)[0] != masks(0)[1]


def test_nothing_is_dropped_outside_training():
    assert Dropout(0.5).eval()(torch.ones(20, 20)).all()
