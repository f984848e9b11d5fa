"""The blind rule for open questions: the commonest answer to questions that start alike."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from hubspoke.data.benchmark import Benchmark, Items
from hubspoke.measures.folds import folds_of
from hubspoke.measures.short_answers import normalised
from hubspoke.measures.spaces import Floats
from hubspoke.models.model import Model, ModelInfo
from hubspoke.queries.query import Answer, Query

_MOST_WORDS, _FEWEST_ALIKE = 4, 3


class CommonAnswer(Model):
    """As VQA's prior for each type of question. It is fitted on the other folds of a benchmark."""

    info = ModelInfo()

    def compute(self, items: Items, query: Query) -> Answer:
        if query.output != "score":
            return {}
        scores = np.concatenate(list(map(_cross_fitted, items.benchmarks.values())))
        return {"score": scores[None, query.texts]}


def _cross_fitted(benchmark: Benchmark) -> Floats:
    """For each question, how many of its answers the rule's one matches."""
    starts = [list(_starts(question)) for question in benchmark.rows["caption"]]
    answers = [list(map(normalised, json.loads(cell))) for cell in benchmark.rows["answers"]]
    folds, scores = folds_of(benchmark.shape.clusters), np.zeros(len(starts))
    for fold in np.unique(folds):
        counts: defaultdict[Sequence[str], Counter[str]] = defaultdict(Counter)
        seen: Counter[Sequence[str]] = Counter()
        for row in np.flatnonzero(folds != fold):
            for start in starts[row]:
                counts[start].update(answers[row])
                seen[start] += 1
        best = {s: of.most_common(1)[0][0] for s, of in counts.items() if seen[s] >= _FEWEST_ALIKE}
        for row in np.flatnonzero(folds == fold):
            guess = next((best[start] for start in starts[row] if start in best), "")
            scores[row] = answers[row].count(guess)
    return scores


def _starts(question: str) -> Iterator[tuple[str, ...]]:
    """Its first few words, then ever fewer, down to none."""
    words = tuple(re.findall(r"\w+", question.lower())[:_MOST_WORDS])
    return (words[:count] for count in range(len(words), -1, -1))
