import copy

import torch
from torch import nn

from hubspoke.training.adam import Adam


def test_the_steps_are_those_of_torchs_class_to_the_bit_with_unused_and_frozen_weights():
    torch.manual_seed(0)
    ours = nn.ModuleList(nn.Linear(3, 3) for _ in range(3))
    ours[0].bias.requires_grad_(False)
    theirs, start = copy.deepcopy(ours), ours[2].weight.clone()
    optimisers = Adam(ours, 0.1), torch.optim.Adam(theirs.parameters(), 0.1, fused=True)
    for step, inputs in enumerate(torch.randn(9, 4, 3)):
        theirs.zero_grad()
        for model, optimiser in zip((ours, theirs), optimisers, strict=True):
            model[1 + step % 2](model[0](inputs)).square().sum().backward()
            optimiser.step()
    assert all(map(torch.equal, ours.parameters(), theirs.parameters()))
    assert not torch.equal(ours[2].weight, start)
