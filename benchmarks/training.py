"""Epochs on as many rows as the paper trains on, beside plain torch loops."""

from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.data import DataLoader, TensorDataset

from benchmarks.timing import Line, agree, side_by_side
from hubspoke.hubs.heads import as_probe, foil_layer
from hubspoke.hubs.hub import Architecture, Hub
from hubspoke.linear import prefers_onednn
from hubspoke.measures.shapes.foils import shape_of
from hubspoke.models.frozen_hub import FrozenHub
from hubspoke.spokes.features import Lookup
from hubspoke.training.adam import Adam
from hubspoke.training.arrays import FoilExamples
from hubspoke.training.foil_loss import foil_backward, foil_loss
from hubspoke.training.loop import epoch
from hubspoke.training.probe_kernel import probe_epoch, probe_losses
from hubspoke.training.stopping import Schedule

ROWS, PHOTOS, BATCH, RATE = 358_182, 63_240, 256, 1e-4
ORDER = np.random.default_rng(0).permutation(ROWS)


class PlainHub(nn.Module):
    """Equation 1 as it is usually written, from the same weights."""

    def __init__(self, hub: Hub) -> None:
        super().__init__()
        self.vision, self.language = nn.Linear(2048, 512), nn.Linear(512, 512)
        self.merge = nn.Linear(1024, 1024, bias=False)
        self.load_state_dict(hub.fusion.state_dict())

    def forward(self, vision: Tensor, language: Tensor) -> Tensor:
        return torch.tanh(self.merge(torch.cat([self.vision(vision), self.language(language)], 1)))


@cache
def examples() -> FoilExamples:
    rng = np.random.default_rng(0)
    vision = Lookup(rng.random((PHOTOS, 2048), np.float32), np.arange(ROWS) * PHOTOS // ROWS)
    language = Lookup(rng.standard_normal((ROWS, 512), np.float32), np.arange(ROWS))
    foiled = language[:][:, 0] + rng.standard_normal(ROWS) > 0
    return FoilExamples(vision, language, shape_of(foiled, vision.rows, np.full(ROWS, -1)))


def new_hub() -> Hub:
    torch.manual_seed(0)
    return Hub(Architecture(), 2048, 512)


def plain_epoch(model: nn.Module, logits: Callable[..., Tensor], *inputs: Tensor) -> None:
    """A DataLoader, and Adam with its defaults."""
    labels = torch.from_numpy(examples().truth.foiled).long()
    loader = DataLoader(TensorDataset(*inputs, labels), BATCH, sampler=ORDER.tolist())
    optimiser = torch.optim.Adam(model.parameters(), RATE)
    for *batch, wanted in loader:
        optimiser.zero_grad()
        F.cross_entropy(logits(*batch), wanted).backward()
        optimiser.step()


def plain_inputs() -> tuple[Tensor, Tensor]:
    """A photo's vector on each of its rows, as a plain data set has it."""
    return torch.from_numpy(examples().vision[:]), torch.from_numpy(examples().language.matrix)


def probe(repeats: int) -> Iterator[Line]:
    data, hub, inputs = examples(), new_hub(), plain_inputs()
    joint, frozen = FrozenHub(hub, data.vision, data.language).joint(), PlainHub(hub)
    frozen.requires_grad_(False)

    def ours() -> np.ndarray:
        state = np.stack([as_probe(foil_layer(1024, 0)), *np.zeros((2, 1025), np.float32)])
        probe_epoch(joint, data.truth.foiled, ORDER, state, 0, BATCH, RATE)
        return state[0]

    def encoding() -> np.ndarray:
        layer = foil_layer(1024, 0)
        plain_epoch(layer, lambda vision, language: layer(frozen(vision, language)), *inputs)
        return as_probe(layer)

    def cached() -> np.ndarray:
        layer = foil_layer(1024, 0)
        plain_epoch(layer, layer, torch.from_numpy(joint))
        return as_probe(layer)

    ours()
    timed = side_by_side(ours, encoding, cached, repeats=repeats)
    losses = [
        probe_losses(joint, data.truth.foiled, ORDER, timing.answer).mean() for timing in timed
    ]
    agree(np.ptp(losses), 1e-5, "The probes' losses")
    slow, quick = (timing.median / timed[0].median for timing in timed[1:])
    yield Line(
        "a frozen probe's epoch, 358,182 rows",
        f"{timed[0]}; encoding each batch {timed[1]}: {slow:.0f} times; with h cached {timed[2]}: "
        f"{quick:.1f} times; losses within {np.ptp(losses):.0e}",
        "50 and 4 times",
        slow >= 50 and quick >= 4,
    )


def full_epoch(repeats: int) -> Iterator[Line]:
    data, inputs = examples(), plain_inputs()
    first = np.arange(2000)

    def ours() -> float:
        hub, layer = new_hub(), foil_layer(1024, 0)
        optimiser = Adam(nn.ModuleList([hub, layer]), RATE)
        epoch(optimiser, foil_backward(hub, layer, data), ORDER, Schedule())
        return foil_loss(hub, layer, data, first).item()

    def plain() -> float:
        hub, layer = PlainHub(new_hub()), foil_layer(1024, 0)
        plain_epoch(nn.ModuleList([hub, layer]), lambda *batch: layer(hub(*batch)), *inputs)
        logits = layer(hub(*(side[first] for side in inputs)))
        return F.cross_entropy(logits, torch.from_numpy(data.truth.foiled[first]).long()).item()

    torch.optim.Adam([torch.zeros(1)])  # The first one imports much of torch.
    mine, theirs, products = side_by_side(ours, plain, _products, repeats=repeats)
    agree(abs(mine.answer - theirs.answer), 1e-4, "The hubs' losses")
    faster, over = theirs.median / mine.median, mine.median / products.median
    yield Line(
        "a full training epoch, same rows",
        f"{mine}; a plain loop {theirs}: {faster:.2f} times; its products alone {products}: "
        f"{over:.2f} times their cost",
        "1.35 times; at most 1.25",
        faster >= 1.35 and over <= 1.25,
    )


def _products() -> None:
    """Each layer's output and its weights' gradient, and the gradient through W."""
    layers = [(2048, 512), (512, 512), (1024, 1024)]
    shapes = [(BATCH, a, b) for a, b in [*layers, (1024, 1024)]] + [
        (b, BATCH, a) for a, b in layers
    ]
    products = [_product(*shape) for shape in shapes]
    for _ in range(0, ROWS, BATCH):
        for product in products:
            product()


def _product(m: int, k: int, n: int) -> Callable[[], Tensor]:
    """Uses the library that hubspoke's layers use, with both operands already in its layout."""
    if prefers_onednn():
        return partial(F.linear, torch.rand(m, k).to_mkldnn(), torch.rand(n, k).to_mkldnn())
    return partial(torch.mm, torch.rand(m, k), torch.rand(k, n), out=torch.empty(m, n))
