"""Pre-trains a hub to pick the right candidate."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from hubspoke.devices import fetched, placed
from hubspoke.hubs.heads import retrieval_head
from hubspoke.hubs.hub import Hub
from hubspoke.measures.spaces import Floats, Integers
from hubspoke.training.examples import RetrievalExamples
from hubspoke.training.loop import EarlyStopping, Schedule, batches, fit

_NEGATIVES = 15


@dataclass(frozen=True)
class Objective:
    loss: str = "cosine"
    margin: float = 0.0
    temperature: float = 0.07
    head_width: int = 1024


def cosine_loss(cosines: Tensor, listed: Tensor, answers: Tensor, *, margin: float) -> Tensor:
    """1 - cos to the right candidate, plus the mean of max(0, cos - margin) over the wrong ones."""
    right = F.one_hot(answers, cosines.shape[1]).bool()
    wrong = listed & ~right
    pushed = (F.relu(cosines - margin) * wrong).sum(dim=1) / wrong.sum(dim=1).clamp(min=1)
    return (1 - (cosines * right).sum(dim=1) + pushed).mean()


def infonce_loss(scores: Tensor, listed: Tensor, answers: Tensor) -> Tensor:
    """The cross-entropy of the right candidate among the listed ones."""
    return F.cross_entropy(scores.masked_fill(~listed, -torch.inf), answers)


class Retriever(nn.Module):
    """VQA, ReferIt and GuessWhat: an MLP turns h into a vector to compare with each candidate."""

    def __init__(self, hub: Hub, objective: Objective, candidate_dim: int) -> None:
        super().__init__()
        self.hub, self.objective = hub, objective
        self.head = retrieval_head(hub.architecture.width, objective.head_width, candidate_dim)

    def forward(self, data: RetrievalExamples, rows: Integers) -> Tensor:
        """(rows, longest list) cosines."""
        joint = self.hub(placed(data.vision[rows]), placed(data.language[rows]))
        guess = F.normalize(self.head(joint))
        # Only listed candidates are gathered: most lists are far shorter than the longest.
        listed = data.listed[rows]
        candidates = F.normalize(placed(data.candidates.matrix[data.candidates.rows[rows][listed]]))
        owners = placed(np.nonzero(listed)[0])
        cosines = (guess.index_select(0, owners) * candidates).sum(dim=1)
        places = placed(np.flatnonzero(listed))
        return cosines.new_zeros(listed.size).scatter(0, places, cosines).reshape(listed.shape)

    def validation_loss(self, data: RetrievalExamples, rows: Integers) -> Tensor:
        cosines, lists = self(data, rows), _lists(data, rows)
        if self.objective.loss == "infonce":
            return infonce_loss(cosines / self.objective.temperature, *lists)
        return cosine_loss(cosines, *lists, margin=self.objective.margin)

    training_loss = validation_loss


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

    def validation_loss(self, data: RetrievalExamples, rows: Integers) -> Tensor:
        return infonce_loss(self(data, rows), *_lists(data, rows))

    def training_loss(self, data: RetrievalExamples, rows: Integers) -> Tensor:
        """The wrong captions are the next ones of the shuffled batch, new in every epoch."""
        offsets = np.arange(min(len(rows), 1 + _NEGATIVES))
        lists = (np.arange(len(rows))[:, None] + offsets) % len(rows)
        photos, texts = data.clusters[rows], data.language.rows[rows]
        wrong = (photos[lists] != photos[:, None]) & (texts[lists] != texts[:, None])
        scores = self._scores(data.vision[rows], data.language[rows], lists)
        first = placed(np.zeros(len(rows), np.int64))
        return infonce_loss(scores, placed(wrong | (offsets == 0)), first)

    def _scores(
        self,
        images: NDArray[np.float32],
        texts: NDArray[np.float32],
        lists: Integers,
    ) -> Tensor:
        seen, read = self.hub.see(placed(images)), self.hub.read(placed(texts))
        # A column at a time stays in the CPU's cache, where the whole block would not.
        columns = (read.index_select(0, column) for column in map(placed, lists.T))
        return torch.cat([self.head(self.hub.fusion.join(seen, text)) for text in columns], dim=1)


def pretrain(
    model: Retriever | Matcher,
    train: RetrievalExamples,
    validation: RetrievalExamples,
    schedule: Schedule,
    *,
    name: str,
) -> tuple[EarlyStopping, Floats]:
    """Trains the model, and scores each validation candidate with its best epoch."""
    stopping = fit(
        model,
        (lambda rows: model.training_loss(train, rows), len(train)),
        (lambda rows: model.validation_loss(validation, rows), len(validation)),
        schedule,
        name=name,
    )
    with torch.no_grad():
        parts = batches(np.arange(len(validation)), schedule.batch_size)
        scores = fetched(torch.cat([model(validation, rows) for rows in parts])).astype(np.float64)
    return stopping, np.where(validation.listed, scores, -np.inf)


def _lists(data: RetrievalExamples, rows: Integers) -> tuple[Tensor, Tensor]:
    return placed(data.listed[rows]), placed(data.answers[rows])
