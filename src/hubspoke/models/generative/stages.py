"""What a generative model holds at each stage of a pass: photo tower, connector, language model.

They are recorded during the passes that give its scores, and so cost no more.
"""

import itertools
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from hubspoke import devices
from hubspoke.data.derived.figures import SCENE_SIDE
from hubspoke.models.generative.anatomy import connectors_of, layers_of, patches_of
from hubspoke.models.generative.backend import Turn
from hubspoke.models.generative.local_weights import LocalWeights
from hubspoke.models.generative.scorer import GenerativeScorer, score_rows
from hubspoke.models.hooks import hidden_of, recording
from hubspoke.models.pair_scorer import Pair
from hubspoke.queries.hidden_states import Vectors
from hubspoke.queries.query import Answer

_PARTS = "photo_tower", "connector", "language_model"
_DEPTHS = 0.5, 2 / 3, 5 / 6, 1
"""The layers that are read, as shares of the language model's depth."""
_VERSION = 1


class StageScorer:
    """Gives each pair the row of `GenerativeScorer`, and then its stages under the first prompt."""

    def __init__(self, scorer: GenerativeScorer[LocalWeights]) -> None:
        self._scorer, self.backend = scorer, scorer.backend
        self.identity: dict[str, Any] = scorer.identity | {"stages": _VERSION}

    def encode(self, inputs: Sequence[Pair]) -> Vectors:
        return np.vstack(
            [self._rows([*pairs]) for _, pairs in itertools.groupby(inputs, lambda p: p.photo)]
        )

    def release(self) -> None:
        self.backend.release()

    def unpacked(self, rows: Vectors) -> Answer:
        """The output `stages`. A part that some pairing lacks is left out."""
        start, found = self._scorer.width, {}
        for part in _PARTS:
            count, dims = rows[0, start : start + 2].astype(int)
            states = rows[:, start + 2 : start + 2 + count * dims].reshape(len(rows), count, dims)
            start += 2 + count * dims
            if states.any(axis=(1, 2)).all():
                found[part] = states
        return found

    def _rows(self, pairs: list[Pair]) -> Vectors:
        weights, image = self.backend, pairs[0].image.open()
        weights.probe(self._scorer.sample(pairs))
        by_pair = [self._scorer.builder.turns(pair) for pair in pairs]
        layers = layers_of(weights.passes.model)
        tapped = [layers[max(round(depth * len(layers)) - 1, 0)] for depth in _DEPTHS]
        is_left = self._left_tokens if image.size == (SCENE_SIDE,) * 2 else []
        with (
            weights.keeping_photos(),
            recording(self._connector, _around_connector) as seen,
            weights.passes.also_reading(tapped) as split,
        ):
            turns = list(itertools.chain(*by_pair))
            read = weights.passes.read(image, turns, weights.trial.sharing)
            found = {turn: (tokens, *split(values)) for turn, tokens, values in read}
        scores = score_rows([weights.reading(turn, *found[turn][:2]) for turn in turns], len(pairs))
        halves = [_halves(*both) for both in zip(seen[0], is_left, strict=False)] if seen else []
        widths = [tokens.shape[1] for tokens in seen[0]] if seen else [0, 0]
        photo = halves or [torch.zeros(2, width) for width in widths]
        rows = []
        for first, *_ in by_pair:
            # Where a caption is the answer, no position that is read has seen all of it.
            states = found[first][2][0] * (not first.answer)
            parts = [devices.to_numpy(part) for part in (*photo, states)]
            rows.append(np.concatenate([[*part.shape, *part.ravel()] for part in parts]))
        return np.hstack([scores, rows], dtype=np.float32)

    @property
    def _connector(self) -> list[nn.Module]:
        return connectors_of(self.backend.passes.model)[:1]

    @cached_property
    def _left_tokens(self) -> list[Tensor]:
        """Before and after the connector: whether each token of a drawn scene is in its left half.

        Families tile and order their tokens in many ways, so this is found by trying.
        """
        count, *sides = self.backend.remembered(
            str(self.identity), "left tokens", self._try_both_halves
        )
        return list(torch.tensor(sides).bool().tensor_split([count])) if count else []

    def _try_both_halves(self) -> list[int]:
        """The number of tokens before the connector, then each token's side. Or only a zero."""
        seen = []
        with suppress(Exception):  # A connector of another kind may fail in any way.
            for left, right in (("grey", "grey"), ("red", "grey"), ("grey", "red")):
                image = Image.new("RGB", (SCENE_SIDE,) * 2, right)
                image.paste(left, (0, 0, SCENE_SIDE // 2, SCENE_SIDE))
                with recording(self._connector, _around_connector) as recorded:
                    self.backend.passes.plain(image, Turn("Is it red?"))
                seen.append(recorded[0])
            before, after = (
                ((left - plain).norm(dim=1) > (right - plain).norm(dim=1)).int().tolist()
                for plain, left, right in zip(*seen, strict=True)
            )
            return [len(before), *before, *after]
        return [0]


def _around_connector(given: Sequence[Any], output: Any) -> tuple[Tensor, Tensor]:
    """The (tokens, dims) that go into the connector, and those that come out."""
    return patches_of(given[0]), patches_of(hidden_of(output))


def _halves(tokens: Tensor, is_left: Tensor) -> Tensor:
    """(2, dims): the mean token of each half. One mean would lose what is where."""
    tokens = tokens.cpu()
    return torch.stack(
        [tokens[side].sum(dim=0) / side.sum().clamp(min=1) for side in (is_left, ~is_left)]
    )
