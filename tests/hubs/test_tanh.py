import pytest
import torch

from hubspoke.hubs.tanh import tanh


def test_it_is_within_a_few_roundings_of_the_true_tanh_at_every_scale():
    sizes = torch.cat([torch.logspace(-30, 30, 10_000), torch.linspace(0, 12, 100_000)])
    inputs = torch.stack([sizes, -sizes]).T
    torch.testing.assert_close(tanh(inputs).double(), inputs.double().tanh(), rtol=5e-7, atol=0)


def test_a_hub_that_diverged_still_gives_nan():
    found = tanh(torch.tensor([torch.nan, torch.inf, -torch.inf]))
    torch.testing.assert_close(found, torch.tensor([torch.nan, 1, -1]), equal_nan=True)


def test_equal_inputs_tie_wherever_they_stand():
    for value in torch.linspace(-3, 3, 50):
        assert len(tanh(value.expand(101)).unique()) == 1


def test_training_gets_its_gradient():
    inputs = torch.linspace(-2, 2, 9, requires_grad=True)
    (gradient,) = torch.autograd.grad(tanh(inputs).sum(), inputs)
    torch.testing.assert_close(gradient, 1 - inputs.detach().tanh() ** 2)


@pytest.mark.filterwarnings("ignore:`torch.jit.trace")
def test_a_trace_does_not_keep_its_example_as_a_constant():
    traced = torch.jit.trace(tanh, torch.zeros(3))
    torch.testing.assert_close(traced(torch.ones(3)), torch.ones(3).tanh())
