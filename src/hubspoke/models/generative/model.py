"""A generative model as a scorer of pairings."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hubspoke.cache.spoke import Spoke
from hubspoke.cache.store import FeatureStore, MemoryStore, Work
from hubspoke.data.benchmark import Items
from hubspoke.measures.spaces import Integers
from hubspoke.models.generative.layers import Depth, LayerScorer
from hubspoke.models.generative.local_weights import LocalWeights
from hubspoke.models.generative.scorer import GenerativeScorer
from hubspoke.models.generative.stages import StageScorer
from hubspoke.models.model import ModelInfo
from hubspoke.models.pair_scorer import SCORING, Pair, PairScorer, by_photo, distinct_pairs
from hubspoke.models.prompt_settings import YES_NO, PromptSettings
from hubspoke.queries.query import Answer, Output, Query
from hubspoke.spokes.ready_made import LoadedModel, ReadyMade


class Generative(PairScorer):
    """A generative model on any back end."""

    def __init__(
        self,
        scorer: GenerativeScorer[Any],
        layer_scorer: Spoke[Pair] | None = None,
        *,
        is_cached: bool = True,
    ) -> None:
        store = FeatureStore if is_cached else MemoryStore
        scores = store(scorer, split=by_photo)
        layers = None if layer_scorer is None else store(layer_scorer, split=by_photo)
        is_asked = scorer.builder.scoring == YES_NO
        how = "asked yes or no" if is_asked else "scored by a caption's likelihood"
        info = ModelInfo(
            key=scores.key if is_cached else None,
            description=f"a generative model, {how}",
            threshold=0 if is_asked else None,
            answers_questions=True,
            takes_descriptions=is_asked,
            prompts=len(scorer.builder.prompts),
            has_blind_self=not is_asked,
            processor_settings=(),
        )
        super().__init__(scores, layers, info)

    def _answer(self, output: Output, rows: NDArray[np.float32], places: Integers) -> Answer:
        """A row has each prompt's score, and then each one's probability of yes or no."""
        scores, shares = np.split(rows[places].T.astype(np.float64), 2)
        return {"score": {"score": scores}, "yes_or_no": {"yes_or_no": shares}}.get(output, {})


class LocalGenerative(Generative):
    """A generative model whose weights run here, so that its layers can be read too."""

    def __init__(self, source: ReadyMade, settings: PromptSettings) -> None:
        weights = LocalWeights(source, settings.processor)
        self._scorer = GenerativeScorer(weights, settings)
        self._layer_scorer = LayerScorer(self._scorer)
        is_cached = not isinstance(source, LoadedModel)
        super().__init__(self._scorer, self._layer_scorer, is_cached=is_cached)
        self._stage_scorer = StageScorer(self._scorer)
        store = FeatureStore if is_cached else MemoryStore
        self._stages = store(self._stage_scorer, split=by_photo)
        self.info = replace(
            self.info, processor_settings=weights.known_settings, advice=weights.advice
        )

    def inputs(self, items: Items, queries: Iterable[Query]) -> Sequence[Work[Pair]]:
        """A pair whose stages are read gets its score in the same pass, and in their store."""
        listed, staged = list(queries), {}
        for query in listed:
            if query.output == "stages":
                staged.update(distinct_pairs(items, query.photos, query.texts)[0])
        works = []
        for work in super().inputs(items, listed):
            if work.store is self._scores:
                by_photo_in_turn = {name: p for name, p in work.inputs.items() if name in staged}
                works.append(replace(work, store=self._stages, inputs=by_photo_in_turn))
                rest = {name: pair for name, pair in work.inputs.items() if name not in staged}
                work = replace(work, inputs=self._stages.lacking(rest))
            works.append(work)
        return works

    def compute(self, items: Items, query: Query) -> Answer:
        if query.output != "stages":
            return super().compute(items, query)
        pairs, places = distinct_pairs(items, query.photos, query.texts)
        return self._stage_scorer.unpacked(self._stages.vectors(pairs, description=SCORING)[places])

    def _score_rows(self, pairs: Mapping[str, Pair]) -> NDArray[np.float32]:
        rest, width = self._stages.lacking(pairs), self._stage_scorer.score_width
        is_staged = np.array([name not in rest for name in pairs])
        rows = np.empty((len(pairs), width), np.float32)
        if staged := {name: pair for name, pair in pairs.items() if name not in rest}:
            rows[is_staged] = self._stages.vectors(staged, description=SCORING)[:, :width]
        if rest:
            rows[~is_staged] = super()._score_rows(rest)
        return rows

    def check(self, items: Items) -> None:
        pairs, weights = _first_and_longest(items), self._scorer.backend
        has_questions = any(pair.is_question for pair in pairs)
        asks_yes_or_no = has_questions or self._scorer.builder.scoring == YES_NO
        weights.check(self._scorer.sample(pairs), asks_yes_or_no=asks_yes_or_no)
        self.info = replace(
            self.info,
            offers="scores" if self._layer_scorer.depth(pairs) == Depth.NONE else "layers",
            takes_descriptions=weights.can_say_yes_and_no,
            has_blind_self=self.info.has_blind_self and weights.trial.reads_text_alone,
        )
        self.close()


def _first_and_longest(items: Items) -> list[Pair]:
    """The first photo, with the first and the longest of the captions and of the questions."""
    lengths = np.array([len(text) for text in items.texts])[items.text_of]
    kinds = [np.flatnonzero(items.is_question == asks) for asks in (False, True)]
    rows = [row for kind in kinds if len(kind) for row in (kind[0], kind[lengths[kind].argmax()])]
    return list(distinct_pairs(items, np.zeros(len(rows), np.int64), np.array(rows))[0].values())
