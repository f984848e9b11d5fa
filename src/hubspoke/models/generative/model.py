"""A generative model as a scorer of pairings."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hubspoke.cache.store import FeatureStore, MemoryStore
from hubspoke.data.benchmark import Items
from hubspoke.measures.spaces import Integers
from hubspoke.models.generative.layers import Depth, LayerScorer
from hubspoke.models.generative.scorer import GenerativeScorer
from hubspoke.models.model import ModelInfo
from hubspoke.models.pair_scorer import Pair, PairScorer, by_photo, distinct_pairs
from hubspoke.models.prompt_settings import YES_NO, PromptSettings
from hubspoke.queries.query import Answer, Output
from hubspoke.spokes.ready_made import LoadedModel, ReadyMade


class Generative(PairScorer):
    def __init__(self, source: ReadyMade, asking: PromptSettings) -> None:
        self._scorer = scorer = GenerativeScorer(source, asking)
        self._layer_scorer = LayerScorer(scorer)
        kind = MemoryStore if isinstance(source, LoadedModel) else FeatureStore
        scores, layers = kind(scorer, split=by_photo), kind(self._layer_scorer, split=by_photo)
        is_asked = scorer.scoring == YES_NO
        how = "asked yes or no" if is_asked else "scored by a caption's likelihood"
        info = ModelInfo(
            key=scores.key if kind is FeatureStore else None,
            description=f"a generative model, {how}",
            threshold=0 if is_asked else None,
            answers_questions=True,
            prompts=len(scorer.prompts),
            has_blind_self=not is_asked,
            processor_settings=scorer.known_settings,
            advice=scorer.advice,
        )
        super().__init__(scores, layers, info)

    def check(self, items: Items) -> None:
        pairs = _first_and_longest(items)
        self._scorer.check(pairs)
        self.info = replace(
            self.info,
            offers="scores" if self._layer_scorer.depth(pairs) == Depth.NONE else "layers",
            has_blind_self=self.info.has_blind_self and self._scorer.reads_text_alone,
        )
        self.close()

    def _answer(self, output: Output, rows: NDArray[np.float32], places: Integers) -> Answer:
        """A row has each prompt's score, and then each one's probability of yes or no."""
        scores, shares = np.split(rows[places].T.astype(np.float64), 2)
        return {"score": {"score": scores}, "yes_or_no": {"yes_or_no": shares}}.get(output, {})


def _first_and_longest(items: Items) -> list[Pair]:
    """The first photo, with the first and the longest of the captions and of the questions."""
    lengths = np.array([len(text) for text in items.texts])[items.text_of]
    kinds = [np.flatnonzero(items.is_question == asks) for asks in (False, True)]
    rows = [row for kind in kinds if len(kind) for row in (kind[0], kind[lengths[kind].argmax()])]
    return list(distinct_pairs(items, np.zeros(len(rows), np.int64), np.array(rows))[0].values())
