"""Reads a skill out of each part of a model: its towers, a new join, its connector, its layers."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from hubspoke.analyses.core.rows import score_rows
from hubspoke.data.benchmark import Benchmark
from hubspoke.data.sets.drawn import FACTS
from hubspoke.files import stream
from hubspoke.measures.estimates import Estimate, mean_of
from hubspoke.measures.read_outs import (
    agreement,
    difference_kernel,
    families,
    held_out,
    matched,
    product_kernel,
)
from hubspoke.measures.shapes.grid import CELLS, Grid
from hubspoke.measures.spaces import Floats, Integers, Reals
from hubspoke.queries.query import Answer
from hubspoke.runs.results import Labels, Row
from hubspoke.scoring.few_passes import first_items

READ_OUT, LEAD = "read_out", "read_out_lead"
MATCH, PAIRWISE = "match_score", "pairwise_accuracy"
"""The model's own scores, on the groups that are read."""
PHOTO_TOWER, TEXT_TOWER = "photo_tower", "text_tower"
JOIN_BY_FACTS, JOIN_BY_KERNEL, MISMATCHED = "join_by_facts", "join_by_kernel", "mismatched_join"
CONNECTOR, LANGUAGE_MODEL = "connector", "language_model"
_PARTS = PHOTO_TOWER, TEXT_TOWER, JOIN_BY_FACTS, JOIN_BY_KERNEL, CONNECTOR, LANGUAGE_MODEL
LABELS = Labels((READ_OUT, LEAD), metrics=(MATCH, PAIRWISE, MISMATCHED, *_PARTS))

_MOST_GROUPS = 500
_TRUE_CELLS = [CELLS.index((0, 0)), CELLS.index((1, 1))]
_SIGNS = [1 if photo == caption else -1 for photo, caption in CELLS]


@dataclass(frozen=True)
class Groups:
    """The groups of a set that are read."""

    rows: pl.DataFrame
    """Four for each group, in the order of `CELLS`."""
    places: Integers
    """Those rows' places in their set."""
    shape: Grid

    @classmethod
    def of(cls, benchmark: Benchmark) -> "Groups | None":
        """None unless the set's items are groups of two photos by two captions."""
        if not isinstance(shape := benchmark.shape, Grid):
            return None
        chosen = first_items(benchmark, _MOST_GROUPS)
        return cls(benchmark.rows.filter(chosen), np.flatnonzero(chosen), shape.subset(chosen))

    @cached_property
    def family(self) -> Integers:
        """Groups that share a photo, a caption or all their words are held out together.

        Otherwise a read-out could learn captions by heart, and find a skill in any text tower.
        """
        return families(
            (cluster, *captions, frozenset(" ".join(captions).lower().split()))
            for cluster, captions in self._clusters_and_captions
        )

    @cached_property
    def units(self) -> Integers:
        """The units of an interval. Groups with the same two captions stand or fall together."""
        marks = self._clusters_and_captions
        return families((cluster, frozenset(captions)) for cluster, captions in marks)

    @cached_property
    def facts(self) -> Floats | None:
        """(groups, facts): 1 for a fact of the first photo alone, and -1 for one of the second."""
        if FACTS not in self.rows.columns:
            return None
        listed = [[facts.split(", ") for facts in sides] for sides in self._true_cells(FACTS)]
        known = sorted({fact for first, second in listed for fact in first + second})
        return np.array([[(f in a) - (f in b) for f in known] for a, b in listed], np.float64)

    @property
    def _clusters_and_captions(self) -> Iterator[tuple[int, list[str]]]:
        clusters = self.shape.clusters[:: len(CELLS)].tolist()
        return zip(clusters, self._true_cells("caption"), strict=True)

    def _true_cells(self, column: str) -> list[list[str]]:
        cells = self.rows[column].to_numpy().reshape(-1, len(CELLS))
        return list(cells[:, _TRUE_CELLS].tolist())


def read_parts(label: Row, groups: Groups, logits: Floats, answer: Answer) -> Iterator[Row]:
    """The model's own scores, then each part's read-out and its lead over the model's match score.

    Args:
        label: names the model and the set.
        groups: what is read.
        logits: the model's, (prompts, rows of the groups).
        answer: its `vectors` or its `stages` for those rows. With neither, no part is read.
    """
    label, shape = label._replace(analysis=READ_OUT), groups.shape
    matches = shape.matches(logits)
    yield from score_rows(label._replace(metric=PAIRWISE), shape.main_score(logits))
    yield from score_rows(label._replace(metric=MATCH), shape.share_of_items(matches))
    arrays = {name: a.reshape(-1, len(CELLS), *a.shape[1:]) for name, a in answer.items()}
    wins = dict(_of_towers(groups, arrays) if "vision" in arrays else _of_stages(groups, arrays))
    scores = {part: _cross_fitted(of_part, groups.units) for part, of_part in wins.items()}
    match = mean_of(matches.mean(axis=0), groups.units, is_share=True)
    for part, score in scores.items():
        yield from score_rows(label._replace(metric=part), score)
        if part in (JOIN_BY_FACTS, JOIN_BY_KERNEL, LANGUAGE_MODEL):
            lead = label._replace(analysis=LEAD, metric=part, versus=MATCH)
            yield from score_rows(lead, score - match)
    if MISMATCHED in scores:
        lead = label._replace(analysis=LEAD, metric=JOIN_BY_KERNEL, versus=MISMATCHED)
        yield from score_rows(lead, scores[JOIN_BY_KERNEL] - scores[MISMATCHED])


def _of_towers(groups: Groups, arrays: dict[str, Reals]) -> Iterator[tuple[str, Floats]]:
    """Yields each read-out of a dual encoder, with the groups that it gets right."""
    family, facts = groups.family, groups.facts
    photos, texts = (difference_kernel(arrays[s][:, _TRUE_CELLS]) for s in ("vision", "language"))
    if facts is not None:
        seen, read = held_out(photos, facts, family), held_out(texts, facts, family)
        yield PHOTO_TOWER, agreement(seen, facts)
        yield TEXT_TOWER, agreement(read, facts)
        yield JOIN_BY_FACTS, agreement(seen, read)
    yield JOIN_BY_KERNEL, matched(photos * texts, family)
    # If each second photo and each second caption was generated, a join can match by that alone.
    # It then does as well with the captions of other groups.
    others = np.random.default_rng(stream("mismatched")).permutation(len(family))
    yield MISMATCHED, matched(photos * texts[np.ix_(others, others)], family)


def _of_stages(groups: Groups, arrays: dict[str, Reals]) -> Iterator[tuple[str, Floats]]:
    """Yields each read-out of a generative model. Of a part's several, the best one counts."""
    family, facts = groups.family, groups.facts
    for part in (PHOTO_TOWER, CONNECTOR):
        if facts is not None and part in arrays:
            halves = arrays[part][:, _TRUE_CELLS]
            kernels = difference_kernel(halves.reshape(len(halves), 2, -1)), product_kernel(halves)
            tried = (agreement(held_out(kernel, facts, family), facts) for kernel in kernels)
            yield part, max(tried, key=np.sum)
    if LANGUAGE_MODEL in arrays:
        layers = np.moveaxis(arrays[LANGUAGE_MODEL], 2, 0)
        tried = (matched(difference_kernel(states, _SIGNS), family) for states in layers)
        yield LANGUAGE_MODEL, max(tried, key=np.sum)


def _cross_fitted(wins: Floats, units: Integers) -> Estimate:
    """Its variance is doubled, since each group helps to fit the others' read-outs."""
    score = mean_of(wins, units, is_share=True)
    return replace(score, influence=score.influence * np.sqrt(2))
