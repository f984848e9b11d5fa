"""The ways to make one vector h of an image vector V and a text vector L."""

import abc

import torch
from torch import Tensor, nn

from hubspoke.hubs.tanh import tanh
from hubspoke.linear import Linear, linear


class Fusion(nn.Module, abc.ABC):
    """h = join(see(V), read(L)).

    The costly products are in `see` and `read`, and `join` broadcasts. So pairing one photo with
    many texts, as matching and the controls do, costs little more than pairing it with one.
    """

    @abc.abstractmethod
    def see(self, vision: Tensor) -> Tensor: ...

    @abc.abstractmethod
    def read(self, language: Tensor) -> Tensor: ...

    @abc.abstractmethod
    def join(self, seen: Tensor, read: Tensor) -> Tensor: ...

    def forward(self, vision: Tensor, language: Tensor) -> Tensor:
        return self.join(self.see(vision), self.read(language))


class Concat(Fusion):
    """The paper's equation 1: h = tanh(W [Vp; Lp]), with W [Vp; Lp] = Wv Vp + Wl Lp."""

    def __init__(self, vision_dim: int, language_dim: int, width: int) -> None:
        super().__init__()
        self.vision = Linear(vision_dim, width // 2)
        self.language = Linear(language_dim, width // 2)
        self.merge = Linear(width, width, bias=False)

    def forward(self, vision: Tensor, language: Tensor) -> Tensor:
        return tanh(self.before_tanh(vision, language))

    def before_tanh(self, vision: Tensor, language: Tensor) -> Tensor:
        if vision.shape[:-1] != language.shape[:-1]:
            return self.see(vision) + self.read(language)
        # With W whole, its gradient need not be pieced together from two halves.
        projected = torch.cat([self.vision(vision), self.language(language)], dim=-1)
        return linear(projected, self.merge.weight)

    def see(self, vision: Tensor) -> Tensor:
        return linear(self.vision(vision), self.merge.weight[:, : self.vision.out_features])

    def read(self, language: Tensor) -> Tensor:
        return linear(self.language(language), self.merge.weight[:, self.vision.out_features :])

    def join(self, seen: Tensor, read: Tensor) -> Tensor:
        return tanh(seen + read)


class _Projected(Fusion, abc.ABC):
    """A fusion of two linear projections, Vp and Lp."""

    outputs = 1

    def __init__(self, vision_dim: int, language_dim: int, width: int) -> None:
        super().__init__()
        self.vision = Linear(vision_dim, self.outputs * width)
        self.language = Linear(language_dim, self.outputs * width)

    def see(self, vision: Tensor) -> Tensor:
        return linear(vision, self.vision.weight, self.vision.bias)

    def read(self, language: Tensor) -> Tensor:
        return linear(language, self.language.weight, self.language.bias)


class Product(_Projected):
    """h = tanh(Vp * Lp)."""

    def join(self, seen: Tensor, read: Tensor) -> Tensor:
        return tanh(seen * read)


class Gated(_Projected):
    """h = z tanh(Vp) + (1 - z) tanh(Lp), with z = sigmoid(G [V; L]) (Arevalo et al. 2017)."""

    outputs = 2

    def join(self, seen: Tensor, read: Tensor) -> Tensor:
        (vp, v_gate), (lp, l_gate) = seen.chunk(2, dim=-1), read.chunk(2, dim=-1)
        z = torch.sigmoid(v_gate + l_gate)
        return z * tanh(vp) + (1 - z) * tanh(lp)


class Additive(_Projected):
    """h = tanh(Vp) + tanh(Lp): a control that cannot merge under a linear read-out."""

    def join(self, seen: Tensor, read: Tensor) -> Tensor:
        return tanh(seen) + tanh(read)


FUSIONS: dict[str, type[Concat] | type[_Projected]] = {
    "concat": Concat,
    "product": Product,
    "gated": Gated,
    "additive": Additive,
}
