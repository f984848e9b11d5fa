import torch
from torch import nn
from transformers import LlamaConfig
from transformers.models.llama.modeling_llama import LlamaMLP

from hubspoke.models.generative.distinct_tokens import each_token_once
from hubspoke.models.generative.unread import only_at, without_logits


def layer_and_states():
    """The two rows start with the same two tokens."""
    torch.manual_seed(0)
    layer, states = nn.Module(), torch.randn(2, 5, 4)
    layer.mlp = LlamaMLP(LlamaConfig(hidden_size=4, intermediate_size=6, num_attention_heads=1))
    states[1, :2] = states[0, :2]
    return layer, states


def test_the_last_mlp_runs_at_the_places_that_are_read_and_the_next_alone():
    layer, states = layer_and_states()
    plain = layer.mlp(states)
    is_wanted = torch.tensor([[0, 1, 1, 1, 0], [0, 0, 0, 0, 1]])[..., None]
    with only_at(layer, (2, 5), [range(-4, -2), range(-1, 0)]):
        torch.testing.assert_close(layer.mlp(states), plain * is_wanted)
        torch.testing.assert_close(layer.mlp(states[:, :4]), plain[:, :4])
    assert torch.equal(layer.mlp(states), plain)


def test_a_whole_mlp_takes_each_distinct_token_once():
    (layer, states), seen = layer_and_states(), []
    plain = layer.mlp(states)
    layer.mlp.act_fn.register_forward_hook(lambda *call: seen.append(call[2].shape[:2].numel()))
    with each_token_once(layer, [[1, 2, 3, 4, 5], [1, 2, 6, 7, 8]], [0, 0]):
        torch.testing.assert_close(layer.mlp(states), plain)
    assert seen == [8]


def test_logits_that_nothing_reads_keep_their_shape():
    head, states = nn.Linear(4, 7), torch.ones(2, 3, 4)
    with without_logits(head):
        assert torch.equal(head(states), torch.zeros(2, 3, 7))
    assert head(states).any()
