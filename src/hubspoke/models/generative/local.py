"""A generative model whose weights run in this process."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from hubspoke.cache.store import FeatureStore, MemoryStore, Work
from hubspoke.data.asking import options_in
from hubspoke.data.benchmark import Items
from hubspoke.data.images.photo import Several, each_of
from hubspoke.measures.shapes.shape import NEED_ANSWERS
from hubspoke.models.generative.layers import Depth, LayerScorer
from hubspoke.models.generative.local_weights import LocalWeights
from hubspoke.models.generative.model import Generative
from hubspoke.models.generative.scorer import GenerativeScorer
from hubspoke.models.generative.stages import StageScorer
from hubspoke.models.pair_scorer import SCORING, Pair, by_few_photos, by_photo, distinct_pairs
from hubspoke.models.prompt_settings import YES_NO, PromptSettings
from hubspoke.queries.query import Answer, Query
from hubspoke.spokes.ready_made import LoadedModel, ReadyMade

_LOOKED_AT_ONCE = 8
"""The fewest pairs in a shard of hidden states. Their texts share one pass with no photo."""


class LocalGenerative(Generative):
    """A generative model whose weights run here, so that its layers can be read too."""

    def __init__(self, source: ReadyMade, settings: PromptSettings) -> None:
        weights = LocalWeights(source, settings.processor)
        self._scorer = GenerativeScorer(weights, settings)
        self._layer_scorer = LayerScorer(self._scorer)
        is_cached = not isinstance(source, LoadedModel)
        store = partial(FeatureStore if is_cached else MemoryStore, split=by_photo)
        layers = store(self._layer_scorer, split=partial(by_few_photos, fewest=_LOOKED_AT_ONCE))
        super().__init__(self._scorer, store, layers)
        self._stage_scorer = StageScorer(self._scorer)
        self._stages = store(self._stage_scorer)
        self.info = replace(
            self.info,
            key=self.info.key if is_cached else None,
            takes_several_photos=weights.format.has_template,
            processor_settings=weights.known_settings,
            advice=weights.advice,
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
        rest, width = self._stages.lacking(pairs), self._scorer.width
        is_staged = np.array([name not in rest for name in pairs])
        rows = np.empty((len(pairs), width), np.float32)
        if staged := {name: pair for name, pair in pairs.items() if name not in rest}:
            rows[is_staged] = self._stages.vectors(staged, description=SCORING)[:, :width]
        if rest:
            rows[~is_staged] = super()._score_rows(rest)
        return rows

    def check(self, items: Items, *, looks_inside: bool = True) -> None:
        pairs, weights = _first_and_longest(items), self._scorer.backend
        is_asked = self._scorer.builder.scoring == YES_NO
        asks_yes_or_no = items.is_question.any() or (is_asked and items.asking("caption").any())
        weights.check(self._scorer.sample(pairs), asks_yes_or_no=bool(asks_yes_or_no))
        requests, request_of = items.requests
        if len(choices := np.unique(request_of[items.asking("choice")])):
            asked = [requests[place] for place in choices]
            weights.letter_ids(max(len(options_in(request)) for request in asked))
            weights.try_letters(pairs[0].photo, max(asked, key=len))
        if items.asking("open").any():
            weights.try_writing(pairs[0].photo, pairs[-1].text)
        has_several = any(isinstance(photo, Several) for photo in items.photos)
        has_layers = looks_inside and self._layer_scorer.depth(pairs) != Depth.NONE
        self.info = replace(
            self.info,
            offers="layers" if has_layers else "scores",
            takes_descriptions=weights.can_say_yes_and_no,
            takes_several_photos=has_several and weights.takes_several_photos(),
            answers_without_photo=weights.trial.reads_text_alone,
            has_blind_self=self.info.has_blind_self and weights.trial.reads_text_alone,
        )


def _first_and_longest(items: Items) -> list[Pair]:
    """The first photo, with the first and the longest of the captions, and of the questions."""
    (requests, request_of), photo = items.requests, each_of(items.photos[items.photo_of[0]])[0]
    pairs = []
    for kinds in (("caption",), ("question",), NEED_ANSWERS):
        texts, places = (
            (requests, request_of) if kinds == NEED_ANSWERS else (items.texts, items.text_of)
        )
        if listed := [texts[place] for place in places[items.asking(*kinds)]]:
            ends = dict.fromkeys([listed[0], max(listed, key=len)])
            pairs += [Pair(photo, text, "caption" not in kinds) for text in ends]
    return pairs
