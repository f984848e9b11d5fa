import copy

import pytest
import torch
import transformers
from torch.nn import functional as F
from transformers.activations import GELUTanh

from hubspoke.spokes.faster_layers import with_faster_layers


def test_gelu_has_its_plain_values_at_any_size_of_input():
    ends = torch.tensor([0, 1e-30, 50, 1e12, 1e25, 3e38])
    inputs = torch.cat([torch.linspace(-12, 12, 1001), ends, -ends])
    given = inputs.clone()
    exact = F.gelu(inputs.double(), approximate="tanh").float()
    torch.testing.assert_close(with_faster_layers(GELUTanh())(given), exact, rtol=1e-6, atol=2e-7)
    assert torch.equal(given, inputs)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_gelu_is_left_to_torch_for_gradients_and_half_precision(dtype):
    inputs = torch.linspace(-4, 4, 99, dtype=dtype, requires_grad=dtype == torch.float32)
    assert torch.equal(with_faster_layers(GELUTanh())(inputs), GELUTanh()(inputs))


@torch.no_grad()
def test_a_photo_tower_gives_its_plain_states_with_no_layer_reordering_them():
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "intermediate_size": 16, "num_attention_heads": 2}
    config = transformers.SiglipVisionConfig(
        **sizes, num_hidden_layers=2, image_size=16, patch_size=4
    )
    plain, pixels = transformers.SiglipVisionModel(config).eval(), torch.randn(3, 3, 16, 16)
    faster = with_faster_layers(copy.deepcopy(plain))
    found, expected = (m(pixels, output_hidden_states=True) for m in (faster, plain))
    torch.testing.assert_close(found.last_hidden_state, expected.last_hidden_state)
    assert all(states.is_contiguous() for states in found.hidden_states)
    assert not any(states.is_contiguous() for states in expected.hidden_states)
