"""A generative model on any back end, as a scorer of pairings."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hubspoke.cache.store import KeepingStore, Work
from hubspoke.data.benchmark import Items
from hubspoke.measures.shapes.shape import NEED_ANSWERS
from hubspoke.measures.short_answers import matches
from hubspoke.measures.spaces import Floats, Integers
from hubspoke.models.generative.scorer import AnswerWriter, GenerativeScorer, LetterScorer
from hubspoke.models.model import ModelInfo
from hubspoke.models.pair_scorer import Pair, PairScorer, distinct_pairs, joined_pairs
from hubspoke.models.prompt_settings import YES_NO
from hubspoke.queries.query import Answer, Output, Query

_DOING = {"choice": "Picking options", "open": "Writing answers"}
_OF_ANY_ROW: tuple[Output, ...] = "score", "yes_or_no"


class Generative(PairScorer):
    """It judges captions and yes/no questions, picks an option by its letter, and writes answers.

    One pass scores all the options of a question, in one order.
    """

    def __init__(
        self,
        scorer: GenerativeScorer[Any],
        store: Callable[[Any], KeepingStore[Pair]],
        layers: KeepingStore[Pair] | None = None,
    ) -> None:
        scores = store(scorer)
        self._answers = {
            "choice": store(LetterScorer(scorer.backend)),
            "open": store(AnswerWriter(scorer.backend)),
        }
        is_asked = scorer.builder.scoring == YES_NO
        how = "asked yes or no" if is_asked else "scored by a caption's likelihood"
        info = ModelInfo(
            key=scores.key,
            description=f"a generative model, {how}",
            threshold=0 if is_asked else None,
            answers_questions=True,
            answers_without_photo=True,
            takes_descriptions=is_asked,
            prompts=len(scorer.builder.prompts),
            has_blind_self=not is_asked,
            gets_maps=False,
            processor_settings=(),
        )
        super().__init__(scores, layers, info)

    def inputs(self, items: Items, queries: Iterable[Query]) -> Sequence[Work[Pair]]:
        parts: dict[str | None, list[Query]] = {}
        for query in queries:
            for asks, _, part in _by_kind(items, query):
                parts.setdefault(asks, []).append(part)
        return [*super().inputs(items, parts.pop(None, []))] + [
            Work(self._answers[asks], joined_pairs(items, of_kind, as_requests=True), _DOING[asks])
            for asks, of_kind in parts.items()
            if asks
        ]

    def compute(self, items: Items, query: Query) -> Answer:
        if query.output == "written":
            rows, _ = self._rows("open", items, query)
            return {"written": np.array(AnswerWriter.decoded(rows), object)}
        if query.output not in _OF_ANY_ROW:
            return super().compute(items, query)
        values = np.empty((self.info.prompts, len(query.texts)))
        reasons = np.full(len(query.texts), "", object)
        for asks, chosen, part in _by_kind(items, query):
            rows, reasons[chosen] = self._rows(asks, items, part)
            values[:, chosen] = _values(asks, rows, items, part)
        values[:, reasons != ""] = np.nan
        return {query.output: values} | ({"missing": reasons} if any(reasons) else {})

    def _rows(
        self, asks: str | None, items: Items, query: Query
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """For each pairing, its row of a store, and the reason if it has none."""
        pairs, places = distinct_pairs(items, query.photos, query.texts, as_requests=bool(asks))
        store = self._answers[asks] if asks else self._scores
        rows = store.vectors(pairs, description=_DOING[asks]) if asks else self._score_rows(pairs)
        return rows[places], np.array([store.refused.get(name, "") for name in pairs], object)[
            places
        ]

    def _answer(self, output: Output, rows: NDArray[np.float32], places: Integers) -> Answer:
        return {}


def _by_kind(items: Items, query: Query) -> Iterator[tuple[str | None, NDArray[np.bool_], Query]]:
    """The parts of a query, by what their rows ask. None stands for all texts that are judged."""
    kinds: dict[str | None, NDArray[np.bool_]] = {asks: items.asking(asks) for asks in NEED_ANSWERS}
    for asks, marks in ({None: ~items.asking(*NEED_ANSWERS)} | kinds).items():
        if (chosen := marks[query.texts]).all():
            yield asks, chosen, query
            return
        if chosen.any():
            photos = None if query.photos is None else query.photos[chosen]
            yield asks, chosen, replace(query, photos=photos, texts=query.texts[chosen])


def _values(asks: str | None, rows: NDArray[Any], items: Items, query: Query) -> Floats:
    """The pairings' scores, or the probabilities that the model gives any allowed answer."""
    is_score = query.output == "score"
    if asks is None:
        return np.split(rows.T.astype(np.float64), 2)[0 if is_score else 1]
    if asks == "choice":
        letters = items.column("letter").gather(query.texts).to_numpy()
        return np.asarray(rows[np.arange(len(rows)), letters if is_score else -1], np.float64)
    answers = zip(AnswerWriter.decoded(rows), items.column("answers")[query.texts], strict=True)
    return np.array([matches(answer, json.loads(right)) for answer, right in answers], np.float64)
