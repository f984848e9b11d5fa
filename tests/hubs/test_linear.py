import pytest
import torch
from torch.nn import functional as F

from hubspoke.hubs import linear


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="torch has no oneDNN here")
@pytest.mark.parametrize("biased", [True, False])
def test_onednn_gives_the_plain_values_and_gradients(monkeypatch, biased):
    monkeypatch.setattr(linear, "prefers_onednn", lambda: True)
    torch.manual_seed(0)
    leaves = [torch.randn(shape, requires_grad=True) for shape in [(70, 9), (5, 18), (5,)]]
    inputs, weight, bias = leaves
    found, plain = (
        product(inputs, weight[:, 9:], bias if biased else None)
        for product in (linear.linear, F.linear)
    )
    assert found.grad_fn.name() != plain.grad_fn.name()
    torch.testing.assert_close(found, plain)
    gradients = [
        torch.autograd.grad(outputs.sin().sum(), leaves[: 2 + biased]) for outputs in (found, plain)
    ]
    torch.testing.assert_close(*gradients)
