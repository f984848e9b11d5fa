"""A dual encoder: its score is the cosine of a photo's vector and a text's."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from hubspoke.cache.store import Work
from hubspoke.data.benchmark import Benchmark, Items
from hubspoke.data.images.photo import Photo
from hubspoke.errors import InputError
from hubspoke.measures.gallery import class_rivals, retrieval_rivals
from hubspoke.measures.shapes.galleries import Classes, Retrieval
from hubspoke.measures.shapes.shape import IN_GALLERIES
from hubspoke.measures.spaces import Floats, Integers
from hubspoke.models.model import Model, ModelInfo
from hubspoke.queries.query import Answer, Query
from hubspoke.spokes.features import Lookup, extract, photo_inputs, text_inputs
from hubspoke.spokes.pair import Spokes

_CHUNK = 64
_UNTRAINED, _CLASSES = "The untrained model", "Encoding texts"


class Towers(Model):
    def __init__(self, spokes: Spokes, info: ModelInfo, untrained: Spokes | None = None) -> None:
        """The threshold in `info` is a cosine. Its text reader is by default the text spoke."""
        self._spokes, self._untrained = spokes, untrained
        self.info = replace(
            info,
            identity=info.identity or spokes.vision.spoke.identity,
            description="a dual encoder, which merges only by a dot product",
            offers="towers",
            has_untrained_self=untrained is not None,
            text_reader=spokes.language.spoke if info.text_reader is None else info.text_reader,
        )
        self._encoded: WeakKeyDictionary[Items, tuple[_Directions, _Directions]]
        self._encoded = WeakKeyDictionary()

    def inputs(self, items: Items, queries: Iterable[Query]) -> Sequence[Work[Any]]:
        """Each photo and each text, however they are paired. The untrained get only their own."""
        work = self._spokes.work(items)
        for benchmark in items.benchmarks.values():
            texts = text_inputs(itertools.chain(*benchmark.class_texts))
            work.append(Work(self._spokes.language, dict(texts.values()), _CLASSES))
        for query in queries:
            if self._untrained and query.output == "untrained":
                photos, texts = _inputs_of(items, query)
                work.append(Work(self._untrained.language, dict(texts.values()), _UNTRAINED))
                work.append(Work(self._untrained.vision, dict(photos.values()), _UNTRAINED))
        return work

    def compute(self, items: Items, query: Query) -> Answer:
        if query.output == "untrained":
            return _vectors_of(self._untrained, items, query) if self._untrained else {}
        (vision, language), photos, texts = self._sides(items), query.with_photos, query.texts
        match query.output:
            case "score" if (benchmark := items.benchmark_of(photos[0])).shape.asks in IN_GALLERIES:
                return {"score": -1.0 * self._rivals(benchmark, vision, language, photos)[None]}
            case "score":
                return {"score": _cosines(vision, language, photos, texts)[None]}
            case "vectors":
                return {"vision": vision[photos], "language": language[texts]}
        return {}

    def close(self) -> None:
        for spokes in filter(None, (self._spokes, self._untrained)):
            spokes.release()

    def _rivals(
        self, benchmark: Benchmark, vision: "_Directions", language: "_Directions", rows: Integers
    ) -> Integers:
        if isinstance(shape := benchmark.shape, Classes):
            classes = self._class_vectors(benchmark.class_texts)
            return class_rivals(vision.exact(rows), classes, shape.label)
        assert isinstance(shape, Retrieval)
        captions, rivals = shape.main_rows, np.empty_like(rows)
        rivals[captions], rivals[~captions] = retrieval_rivals(
            vision.exact(rows[~captions]),
            language.exact(rows[captions]),
            (np.cumsum(~captions) - 1)[captions],
        )
        return rivals

    def _class_vectors(self, texts: Sequence[Sequence[str]]) -> Floats:
        """The mean of each class's unit vectors over the templates, at unit length."""
        listed = list(itertools.chain(*texts))
        found = extract(self._spokes.language, text_inputs(listed), description=_CLASSES)
        each = _Directions(Lookup(found.matrix, np.array([found.row[text] for text in listed])))
        by_class = np.arange(len(listed)).reshape(len(texts), -1)
        means = np.array([each.exact(rows).mean(axis=0) for rows in by_class])
        return np.asarray(means / np.maximum(np.linalg.norm(means, axis=1, keepdims=True), 1e-300))

    def _sides(self, items: Items) -> "tuple[_Directions, _Directions]":
        if items not in self._encoded:
            vision, language = self._spokes.encode(items)
            if vision.matrix.shape[1] != language.matrix.shape[1]:
                raise InputError(
                    f"{self.info.identity['model']} gives photos {vision.matrix.shape[1]} "
                    f"dimensions and texts {language.matrix.shape[1]}. Project both into its "
                    "shared space."
                )
            self._encoded[items] = _Directions(vision), _Directions(language)
        return self._encoded[items]


def _inputs_of(
    items: Items, query: Query
) -> tuple[dict[int, tuple[str, Photo]], dict[str, tuple[str, str]]]:
    """The photos of a query's rows, by their place in `items`, and its texts."""
    places = np.unique(items.photo_of[query.with_photos]).tolist()
    photos = photo_inputs({place: items.photos[place] for place in places})
    return photos, text_inputs(items.texts[place] for place in items.text_of[query.texts])


def _vectors_of(spokes: Spokes, items: Items, query: Query) -> Answer:
    """Each pairing's two vectors, at unit length, with no other input encoded."""
    photos, texts = _inputs_of(items, query)
    vision = extract(spokes.vision, photos, description=_UNTRAINED)
    language = extract(spokes.language, texts, description=_UNTRAINED)
    sides = {
        "vision": vision.lookup(items.photo_of[query.with_photos].tolist()),
        "language": language.lookup(items.texts[place] for place in items.text_of[query.texts]),
    }
    return {name: _Directions(side)[np.arange(len(side))] for name, side in sides.items()}


def sigmoid_threshold(model: Any) -> float | None:
    """The cosine at which SigLIP's sigmoid is one half. CLIP has none."""
    if getattr(model, "logit_bias", None) is None:
        return None
    return float(-model.logit_bias.item() / math.exp(model.logit_scale.item()))


class _Directions:
    """One tower's vectors. Cosines are taken in float64, since in float32 near ones would tie."""

    def __init__(self, side: Lookup) -> None:
        self.rows, self.matrix = side.rows, side.matrix[:]
        if self.matrix.dtype == np.float64:  # Its squares may be too small or too large for it.
            _, exponents = np.frexp(np.abs(self.matrix).max(axis=1, keepdims=True))
            self.matrix = np.ldexp(self.matrix, -exponents)
        parts = (self.matrix[rows] for rows in _chunks(len(self.matrix)))
        lengths = np.sqrt(np.concatenate([_dots(part, part) for part in parts]))
        self.lengths = np.where(lengths > 0, lengths, 1)

    def exact(self, items: Integers) -> Floats:
        """These items' vectors, at unit length and in float64."""
        return np.asarray(self.matrix[self.rows[items]] / self.lengths[self.rows[items], None])

    def __getitem__(self, items: Integers) -> NDArray[np.float32]:
        """These items' vectors, at unit length."""
        rows = self.rows[items]
        unit = np.empty((len(rows), self.matrix.shape[1]), np.float32)
        return np.divide(self.matrix[rows], self.lengths[rows, None], out=unit)


def _cosines(
    vision: _Directions, language: _Directions, photos: Integers, texts: Integers
) -> Floats:
    seen, read, dots = vision.rows[photos], language.rows[texts], np.empty(len(photos))
    for rows in _chunks(len(photos)):
        dots[rows] = _dots(vision.matrix[seen[rows]], language.matrix[read[rows]])
    return np.asarray(dots / (vision.lengths[seen] * language.lengths[read]))


def _chunks(count: int) -> Iterator[slice]:
    return (slice(start, start + _CHUNK) for start in range(0, count, _CHUNK))


def _dots(a: NDArray[np.floating], b: NDArray[np.floating]) -> Floats:
    """The dot product of each row of `a` with that row of `b`, to the same bits in any place."""
    return np.asarray(np.vecdot(a.astype(np.float64), b.astype(np.float64)))
