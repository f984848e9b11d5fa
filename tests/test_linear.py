from unittest import mock

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from hubspoke import linear
from hubspoke.models.prompt_settings import YES_NO_PROMPT
from hubspoke.spokes.engine import fast_engine, has_export
from hubspoke.spokes.faster_layers import with_faster_layers

import tiny
from tiny_generative import plain_log_odds, save_generative

pytestmark = pytest.mark.skipif(
    not torch.backends.mkldnn.is_available(), reason="torch has no oneDNN here"
)
PAIRS = tiny.drawn_pairs(4)


@pytest.fixture
def products(monkeypatch):
    """Prefers oneDNN on any CPU and at any size, and lists the weights that it multiplies by."""
    shapes, product = [], linear._product

    def counted(inputs, weight, bias=None):
        shapes.append(weight.shape)
        return product(inputs, weight, bias)

    monkeypatch.setattr(linear, "is_amd", lambda: True)
    monkeypatch.setattr(linear, "prefers_onednn", lambda: True)
    monkeypatch.setattr(linear, "_SMALLEST_PRODUCT", 1)
    monkeypatch.setattr(linear, "_product", counted)
    torch.manual_seed(0)
    return shapes


@pytest.mark.parametrize("biased", [True, False])
@pytest.mark.parametrize("rows", [(), (1,), (70,), (3, 7), (2, 1, 5)])
@pytest.mark.parametrize(("dims", "width"), [(9, 5), (1, 5), (9, 1)])
def test_onednn_gives_the_plain_values_and_gradients(products, biased, rows, dims, width):
    shapes = (*rows, 2 * dims), (width, 2 * dims), (2 * width,)
    leaves = [torch.randn(shape, requires_grad=True) for shape in shapes]
    inputs, weight, bias = leaves
    found, plain = (
        product(inputs[..., ::2], weight[:, dims:], bias[::2] if biased else None)
        for product in (linear.linear, F.linear)
    )
    torch.testing.assert_close(found, plain)
    gradients = [
        torch.autograd.grad(outputs.sin().sum(), leaves[: 2 + biased]) for outputs in (found, plain)
    ]
    torch.testing.assert_close(*gradients)
    assert len(products) == 3


@pytest.fixture
def by_parts(monkeypatch):
    """Takes products by four parts, on any CPU and at any size, and records them."""
    monkeypatch.setattr(linear, "is_amd", lambda: True)
    monkeypatch.setattr(linear, "prefers_onednn", lambda: False)
    monkeypatch.setattr(linear, "_SMALLEST_PARTED_WEIGHT", 1)
    monkeypatch.setattr(linear, "_by_parts", recorded := mock.Mock(wraps=linear._by_parts))
    monkeypatch.setattr(torch, "get_num_threads", lambda: 4)
    return recorded


@pytest.mark.parametrize("biased", [True, False])
@pytest.mark.parametrize("width", [4, 12, 13])
@pytest.mark.parametrize("rows", [(), (0,), (1,), (70,), (3, 7), (2, 1, 5), (3, 70)])
def test_a_product_by_parts_gives_the_plain_values(by_parts, biased, width, rows):
    torch.manual_seed(0)
    layer, inputs = nn.Linear(9, width, biased), torch.randn(*rows, 18)[..., ::2]
    plain = layer(inputs)
    found = with_faster_layers(layer)(inputs)
    torch.testing.assert_close(found, plain)
    assert found.is_contiguous()
    assert by_parts.called == (width != 13 and rows not in [(0,), (3, 70)])


def test_other_precisions_and_empty_inputs_are_left_to_torch(products):
    inputs, weight = torch.randn(40, 9), torch.randn(5, 9)
    assert linear.linear(inputs[:0], weight).shape == (0, 5)
    for dtype in torch.bfloat16, torch.float64:
        assert linear.linear(inputs.to(dtype), weight.to(dtype)).dtype == dtype
    with torch.autocast("cpu", torch.bfloat16):
        assert linear.linear(inputs, weight).dtype == torch.bfloat16
    assert not products


def test_a_layer_with_a_class_of_its_own_keeps_it(products):
    class Doubled(nn.Linear):
        def forward(self, inputs):
            return 2 * super().forward(inputs)

    model, inputs = nn.Sequential(nn.Linear(9, 5), Doubled(5, 3)), torch.randn(4, 9)
    plain = model(inputs)
    torch.testing.assert_close(with_faster_layers(model)(inputs), plain)
    assert products == [(5, 9)]


@pytest.mark.slow
def test_a_model_with_faster_layers_still_exports(products, cold_cache):
    model, identity = with_faster_layers(nn.Linear(9, 5)), {"model": "layer"}
    example, probe = [torch.randn(2, 9)], [torch.randn(3, 9)]
    fast_engine(nn.Sequential(model).eval(), identity, example=example, probe=probe, free_axes=1)
    assert has_export(identity)


@pytest.mark.slow
def test_a_dual_encoder_gets_its_plain_scores(products, tmp_path, cold_cache):
    loaded = tiny.save_checkpoint("siglip", tmp_path / "model")
    found = tiny.scored(tiny.opened(tmp_path / "model"), PAIRS)
    plain = [tiny.plain_cosine(*loaded, *pair) for pair in PAIRS]
    np.testing.assert_allclose(found, plain, atol=1e-5)
    assert products


@pytest.mark.slow
@pytest.mark.parametrize("way", ["products", "by_parts"])
def test_a_generative_model_gets_its_plain_scores(way, request, tmp_path, cold_cache):
    taken = request.getfixturevalue(way)
    loaded = save_generative("idefics3", tmp_path / "model")
    found = tiny.scored(tiny.opened(tmp_path / "model"), PAIRS)
    plain = [
        plain_log_odds(*loaded, image, YES_NO_PROMPT.format(caption=text)) for image, text in PAIRS
    ]
    np.testing.assert_allclose(found, plain, atol=1e-4)
    assert taken if way == "products" else taken.called
