"""The task-specific components of the paper's section 4.2."""

import numpy as np
from numpy.typing import NDArray
from torch import nn

from hubspoke.devices import to_numpy
from hubspoke.hubs.hub import seeded
from hubspoke.linear import Linear

Probe = NDArray[np.float32]
"""(width + 1,): the weights and then the bias of one logit, for "foil" against "original"."""


def retrieval_head(width: int, hidden: int, candidate_dim: int) -> nn.Module:
    """The MLP that turns h into a vector in the candidates' space."""
    return nn.Sequential(Linear(width, hidden), nn.ReLU(), Linear(hidden, candidate_dim))


def foil_layer(width: int, seed: int) -> nn.Linear:
    """The fully connected layer with two outputs that every setting of a seed starts from."""
    with seeded("foil layer", seed):
        return nn.Linear(width, 2)


def as_probe(layer: nn.Linear) -> Probe:
    """The layer as one logit: its second output minus its first, which is all that softmax uses."""
    weight, bias = to_numpy(layer.weight), to_numpy(layer.bias)
    return np.append(weight[1] - weight[0], bias[1] - bias[0])
