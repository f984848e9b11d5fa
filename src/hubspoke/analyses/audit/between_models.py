"""How alike the spaces of ready-made models are: RSA, CKA and neighbour overlap."""

import itertools
from collections.abc import Iterator

import numpy as np

from hubspoke.analyses.core.analysis import Analysis
from hubspoke.analyses.core.model_outputs import ModelOutputs
from hubspoke.analyses.core.questions import SIMILARITIES, SIMILARITY_LABELS
from hubspoke.analyses.core.rows import score_rows, where_defined
from hubspoke.analyses.core.run_results import RunResults
from hubspoke.data.benchmark import Items
from hubspoke.display.table import Table, metrics, three_places
from hubspoke.files import stream
from hubspoke.measures.estimates import from_jackknife
from hubspoke.measures.intervals import FEWEST_CLUSTERS
from hubspoke.measures.interventions import one_of_each
from hubspoke.measures.neighbours import overlap_estimate, useful_ks
from hubspoke.measures.spaces import Integers, Reals
from hubspoke.queries.query import Query
from hubspoke.runs.cards import ModelCard
from hubspoke.runs.names import CHANCE
from hubspoke.runs.results import Labels, Row

_MOST_ITEMS = 2000
_ORIGINALS = "originals"


def _needs(items: Items, card: ModelCard, seed: int) -> Iterator[Query]:
    if card.role == "ready_made" and items.inspected:
        rows = _originals(items)
        yield Query(_ORIGINALS, "vectors", rows, rows)


def _measure(outputs: ModelOutputs) -> Iterator[Row]:
    if not outputs.items.inspected:
        return
    rows = _originals(outputs.items)
    spaces: dict[tuple[str, str], Reals] = {}
    for card in outputs.cards.with_role("ready_made"):
        answer = outputs.answer(card.name, _ORIGINALS)
        spaces |= {(card.name, part): vectors for part, vectors in answer.items()}
    arrays, n = list(spaces.values()), len(rows)
    if len(arrays) < 2 or n < FEWEST_CLUSTERS:
        return
    matrices = {labels: jackknife(arrays) for labels, jackknife in SIMILARITIES.items()}
    for analysis, metric in matrices:
        yield Row(analysis, model=CHANCE, metric=metric, value=0.0, n=n)
    for k in useful_ks(n):
        yield Row("overlap", model=CHANCE, metric=f"overlap@{k}", value=k / (n - 1), n=n)
    for (i, (name, part)), (j, (versus, other)) in itertools.combinations(enumerate(spaces), 2):
        label = Row("overlap", model=name, versus=versus, condition=f"{part}/{other}")
        for (analysis, metric), values in matrices.items():
            estimate = from_jackknife(values[None, :, i, j], n)
            yield from score_rows(label._replace(analysis=analysis, metric=metric), estimate)
        for k in useful_ks(n):
            shared = overlap_estimate([arrays[i]], arrays[j], k=k)
            yield from score_rows(label._replace(metric=f"overlap@{k}"), shared)


def _originals(items: Items) -> Integers:
    """Returns the rows of a sample of true captions, each of a different photo."""
    true = np.concatenate(
        [items.rows_of(benchmark.name)[~benchmark.shape.foiled] for benchmark in items.inspected]
    )
    rng = np.random.default_rng(stream("originals"))
    return np.asarray(true[one_of_each(items.photo_of[true], _MOST_ITEMS, rng)], np.int64)


def _spaces_table(run: RunResults) -> Table:
    rows = [row for analysis in ("rsa", "cka", "overlap") for row in run.results.all(analysis)]
    overlaps = {metric: metric for metric in run.results.distinct("metric", "overlap")}
    header, body = run.pivot(
        rows,
        ("model", "versus", "condition"),
        metrics(three_places, spearman="RSA", unbiased="CKA", **overlaps),
    )
    reading = (
        "On true captions, each of a different photo. A dual encoder has a space for each tower."
    )
    header[2] = "spaces"
    return Table("similarity", "How alike the spaces are", reading, header, body)


ANALYSIS = Analysis(
    "between_models",
    labels=SIMILARITY_LABELS | Labels(("overlap",), metrics=("overlap@1", "overlap@10")),
    needs=_needs,
    measure=lambda outputs: where_defined("Similarity of the spaces", _measure(outputs)),
    show=lambda run: [_spaces_table(run)],
)
