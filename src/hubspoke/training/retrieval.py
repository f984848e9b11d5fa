"""Pre-trains a hub to pick the right candidate."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from hubspoke.cache.stages import Arrays
from hubspoke.devices import to_device, to_numpy
from hubspoke.hubs.heads import retrieval_head
from hubspoke.hubs.hub import Hub
from hubspoke.measures.spaces import Floats, Integers
from hubspoke.training.arrays import RetrievalExamples
from hubspoke.training.loop import by_autograd, fit
from hubspoke.training.stalls import against_constant
from hubspoke.training.stopping import Schedule, batches

_NEGATIVES = 15
_SMALLEST_NORM = 1e-12


@dataclass(frozen=True)
class Objective:
    loss: str = "cosine"
    margin: float = 0.0
    temperature: float = 0.07
    head_width: int = 1024


def cosine_losses(cosines: Tensor, listed: Tensor, answers: Tensor, *, margin: float) -> Tensor:
    """1 - cos to the right candidate, plus the mean of max(0, cos - margin) over the wrong ones."""
    right = F.one_hot(answers, cosines.shape[1]).bool()
    wrong = listed & ~right
    pushed = (F.relu(cosines - margin) * wrong).sum(dim=1) / wrong.sum(dim=1).clamp(min=1)
    return 1 - (cosines * right).sum(dim=1) + pushed


def infonce_losses(scores: Tensor, listed: Tensor, answers: Tensor) -> Tensor:
    """The cross-entropy of the right candidate among the listed ones."""
    return F.cross_entropy(scores.masked_fill(~listed, -torch.inf), answers, reduction="none")


class Retriever(nn.Module):
    """VQA, ReferIt and GuessWhat: an MLP turns h into a vector to compare with each candidate."""

    def __init__(self, hub: Hub, objective: Objective, candidate_dim: int) -> None:
        super().__init__()
        self.hub, self.objective = hub, objective
        self.head = retrieval_head(hub.architecture.width, objective.head_width, candidate_dim)

    def forward(self, data: RetrievalExamples, rows: Integers) -> Tensor:
        """(rows, longest list) cosines."""
        return self._cosines(self._guess(data, rows), data, rows)

    def losses(self, cosines: Tensor, data: RetrievalExamples, rows: Integers) -> Tensor:
        if self.objective.loss == "infonce":
            return infonce_losses(cosines / self.objective.temperature, *_lists(data, rows))
        return cosine_losses(cosines, *_lists(data, rows), margin=self.objective.margin)

    def training_loss(self, data: RetrievalExamples, rows: Integers) -> Tensor:
        return self.losses(self(data, rows), data, rows).mean()

    def constant_scores(self, data: RetrievalExamples, parts: list[Integers]) -> list[Tensor]:
        """The cosines of two predictors that see no input: equal ones, and the mean guess's.

        The second has whatever the head has learned of which candidates are usually right.
        """
        guess = F.normalize(torch.cat([self._guess(data, rows) for rows in parts]).mean(0, True))
        usual = torch.cat([self._cosines(guess.expand(len(r), -1), data, r) for r in parts])
        return [torch.full_like(usual, self.objective.margin), usual]

    def _guess(self, data: RetrievalExamples, rows: Integers) -> Tensor:
        joint = self.hub(to_device(data.vision[rows]), to_device(data.language[rows]))
        return F.normalize(self.head(joint))

    def _cosines(self, guess: Tensor, data: RetrievalExamples, rows: Integers) -> Tensor:
        # Most lists are far shorter than the longest, so those of each length are taken together.
        lengths, longest = data.listed[rows].sum(axis=1), data.listed.shape[1]
        order = np.argsort(lengths, kind="stable")
        distinct, counts = (each.tolist() for each in np.unique(lengths, return_counts=True))
        lists = np.split(data.candidates.rows[rows[order]], np.cumsum(counts)[:-1])
        guesses, parts = guess.index_select(0, to_device(order)).split(counts), []
        for length, places, units in zip(distinct, lists, guesses, strict=True):
            candidates = to_device(data.candidates.matrix[places[:, :length]])
            products = (units[:, None] @ candidates.mT)[:, 0]
            cosines = products / candidates.norm(dim=-1).clamp(min=_SMALLEST_NORM)
            parts.append(F.pad(cosines, (0, longest - length)))
        return torch.cat(parts).index_select(0, to_device(np.argsort(order)))


class Matcher(nn.Module):
    """Matching: each candidate caption goes through the hub, and a linear read-out scores h."""

    def __init__(self, hub: Hub) -> None:
        super().__init__()
        self.hub = hub
        self.head = nn.Linear(hub.architecture.width, 1, bias=False)

    def forward(self, data: RetrievalExamples, rows: Integers) -> Tensor:
        """(rows, longest list) scores."""
        distinct, back = np.unique(data.candidates.rows[rows], return_inverse=True)
        return self._scores(data.vision[rows], data.candidates.matrix[distinct], back)

    def losses(self, scores: Tensor, data: RetrievalExamples, rows: Integers) -> Tensor:
        return infonce_losses(scores, *_lists(data, rows))

    def training_loss(self, data: RetrievalExamples, rows: Integers) -> Tensor:
        """The wrong captions are the next ones of the shuffled batch, new in every epoch."""
        offsets = np.arange(min(len(rows), 1 + _NEGATIVES))
        lists = (np.arange(len(rows))[:, None] + offsets) % len(rows)
        photos, texts = data.clusters[rows], data.language.rows[rows]
        wrong = (photos[lists] != photos[:, None]) & (texts[lists] != texts[:, None])
        scores = self._scores(data.vision[rows], data.language[rows], lists)
        first = to_device(np.zeros(len(rows), np.int64))
        return infonce_losses(scores, to_device(wrong | (offsets == 0)), first).mean()

    def constant_scores(self, data: RetrievalExamples, parts: list[Integers]) -> list[Tensor]:
        """The scores of a predictor that sees no input."""
        return [to_device(np.zeros(data.listed.shape, np.float32))]

    def _scores(
        self,
        images: NDArray[np.float32],
        texts: NDArray[np.float32],
        lists: Integers,
    ) -> Tensor:
        seen, read = self.hub.see(to_device(images)), self.hub.read(to_device(texts))
        # A column at a time stays in the CPU's cache, where the whole block would not.
        columns = (read.index_select(0, column) for column in map(to_device, lists.T))
        return torch.cat([self.head(self.hub.fusion.join(seen, text)) for text in columns], dim=1)


def pretrain(
    model: Retriever | Matcher,
    train: RetrievalExamples,
    validation: RetrievalExamples,
    schedule: Schedule,
    *,
    name: str,
) -> Arrays:
    """Trains the model. `retrieval` has its best epoch's score for each validation candidate."""

    def validation_loss(rows: Integers) -> Tensor:
        return model.losses(model(validation, rows), validation, rows).mean()

    stopping = fit(
        model,
        (by_autograd(lambda rows: model.training_loss(train, rows)), len(train)),
        (validation_loss, len(validation)),
        schedule,
        name=name,
    )
    items = np.arange(len(validation))
    parts = batches(items, schedule.batch_size)
    with torch.no_grad():
        found = torch.cat([model(validation, rows) for rows in parts])
        scores, *constants = (
            to_numpy(these).astype(np.float64)
            for these in (found, *model.constant_scores(validation, parts))
        )

    def losses_of(these: Floats) -> Floats:
        losses = model.losses(to_device(these.astype(np.float32)), validation, items)
        return to_numpy(losses).astype(np.float64)

    constant = min(constants, key=lambda these: losses_of(these).sum())
    return {
        "retrieval": np.where(validation.listed, scores, -np.inf),
        "pretraining_epochs": stopping.epochs,
        "pretraining_gain": against_constant(losses_of, scores, constant, validation.clusters),
    }


def _lists(data: RetrievalExamples, rows: Integers) -> tuple[Tensor, Tensor]:
    return to_device(data.listed[rows]), to_device(data.answers[rows])
