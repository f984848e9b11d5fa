"""A generative model as the evaluation gets it."""

from collections.abc import Sequence

import numpy as np

from hubspoke.data.benchmark import Items
from hubspoke.files import digest
from hubspoke.measures.spaces import Floats, Integers
from hubspoke.models.prompt_settings import YES_NO, PromptSettings
from hubspoke.models.generative.layers import Depth, LayerScorer
from hubspoke.models.generative.scorer import GenerativeScorer
from hubspoke.queries.hidden_states import HiddenStates
from hubspoke.models.model import Bound, Model
from hubspoke.models.pair_scorer import Layers, Pair, Pairings, by_photo, distinct_pairs
from hubspoke.runs.cards import Offers
from hubspoke.spokes.ready_made import LoadedModel, ReadyMade
from hubspoke.cache.store import FeatureStore, Store, Work


def open_generative(source: ReadyMade, asking: PromptSettings) -> Model:
    return Generative(GenerativeScorer(source, asking), has_photo=True)


class Generative(Model):
    is_costly = True
    answers_questions = True
    offers: Offers = "layers"

    def __init__(self, scorer: GenerativeScorer, *, has_photo: bool) -> None:
        self._scorer, self._layer_scorer, self._has_photo = scorer, LayerScorer(scorer), has_photo
        kind = Store if isinstance(scorer.source, LoadedModel) else FeatureStore
        self._store, self._layers = (
            kind(scorer, split=by_photo),
            kind(self._layer_scorer, split=by_photo),
        )
        self.identity, self.prompts = scorer.identity, len(scorer.prompts)
        self.has_threshold = scorer.scoring == YES_NO
        asked = "asked yes or no" if self.has_threshold else "scored by a caption's likelihood"
        self.description = f"a generative model, {asked}"
        self.processor_settings = scorer.known_settings
        self.advice = scorer.advice if has_photo else []
        if kind is FeatureStore:
            self.key = digest(self._store.key, has_photo)

    def check(self, items: Items) -> None:
        pairs = _first_and_longest(items)
        self._scorer.check(pairs)
        if self._layer_scorer.depth(pairs) == Depth.NONE:
            self.offers = "scores"
        self.release()

    def without_photo(self) -> Model | None:
        if self.has_threshold or not self._scorer.reads_text_alone:
            return None
        return Generative(self._scorer, has_photo=False)

    def work(self, items: Items, photos: Integers, texts: Integers) -> Sequence[Work[Pair]]:
        pairs, _ = distinct_pairs(items, photos if self._has_photo else None, texts)
        return [Work(self._store, pairs, "Scoring pairs" if self._has_photo else "Scoring texts")]

    def inside_work(
        self, items: Items, photos: Integers, texts: Integers, others: Integers | None
    ) -> Sequence[Work[Pair]]:
        return [Layers(self._layers, items).work(photos, texts, others)]

    def on(self, items: Items) -> Bound:
        pairings = Pairings(self._store, items, has_photo=self._has_photo)
        return _Answers(self, pairings, Layers(self._layers, items))

    def release(self) -> None:
        self._layer_scorer.release()
        self._scorer.release()


def _first_and_longest(items: Items) -> list[Pair]:
    """The first photo, with the first and the longest of the captions and of the questions."""
    lengths = np.array([len(text) for text in items.texts])[items.text_of]
    kinds = [np.flatnonzero(items.is_question == asks) for asks in (False, True)]
    rows = [row for kind in kinds if len(kind) for row in (kind[0], kind[lengths[kind].argmax()])]
    return list(distinct_pairs(items, np.zeros(len(rows), np.int64), np.array(rows))[0].values())


class _Answers(Bound):
    def __init__(self, model: Generative, pairings: Pairings, layers: Layers) -> None:
        self._model, self._pairings, self._layers = model, pairings, layers

    def inside(self, photos: Integers, texts: Integers, others: Integers | None) -> HiddenStates:
        return self._layers.inside(photos, texts, others)

    def logits(self, photos: Integers, texts: Integers) -> Floats:
        return -self._outputs(photos, texts)[: self._model.prompts]

    def yes_or_no(self, photos: Integers, texts: Integers) -> Floats:
        return self._outputs(photos, texts)[self._model.prompts :]

    def release(self) -> None:
        self._model.release()

    def _outputs(self, photos: Integers, texts: Integers) -> Floats:
        """(each prompt's score and then each one's probability, pairings)"""
        outputs, places = self._pairings.outputs(photos, texts)
        return outputs[places].T.astype(np.float64)
