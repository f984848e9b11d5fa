"""How well each hub does the task that it was pre-trained on."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from hubspoke.analyses.core.analysis import Analysis
from hubspoke.analyses.core.differences import DIFFERENCES
from hubspoke.analyses.core.model_outputs import ModelOutputs
from hubspoke.analyses.core.rows import difference_rows, score_rows
from hubspoke.analyses.core.run_results import RunResults
from hubspoke.data.records import Box, RetrievalSet
from hubspoke.display.table import Table, metrics, number, two_places
from hubspoke.measures.estimates import Estimate, mean_of
from hubspoke.measures.ranking import hits_and_ranks
from hubspoke.measures.spaces import Floats
from hubspoke.runs.names import CHANCE
from hubspoke.runs.results import Labels, Row
from hubspoke.runs.verdicts import format_interval


def _measure(outputs: ModelOutputs) -> Iterator[Row]:
    study = outputs.of_study
    for name, task in study.tasks.items():
        scores = {
            card.name: [
                arrays["retrieval"].astype(np.float64) for arrays in study.outputs[card.name]
            ]
            for card in outputs.cards.models
            if card.task == name
        }
        yield from retrieval(task, scores, study.clusters, study.seeds)


def retrieval(
    task: RetrievalSet,
    scores: Mapping[str, Sequence[Floats]],
    clusters: Mapping[str, str],
    seeds: Sequence[int],
) -> Iterator[Row]:
    """P@1 and mean rank on the validation split, from each model's scores for each seed."""
    answers = np.array([item.answer for item in task.validation])
    photos = np.unique([clusters[item.photo] for item in task.validation], return_inverse=True)[1]
    prior = _candidates_only(task)
    baselines = {CHANCE: [np.where(np.isfinite(prior), 0, prior)], "candidates_only": [prior]}
    precision: dict[str, Estimate] = {}
    for model, by_seed in {**scores, **baselines}.items():
        hits, ranks = zip(*(hits_and_ranks(table, answers) for table in by_seed), strict=True)
        precision[model] = mean_of(hits, photos, is_share=True)
        label, model_seeds = (
            Row("retrieval", model, dataset=task.name),
            seeds if model in scores else (),
        )
        yield from score_rows(label._replace(metric="p@1"), precision[model], model_seeds)
        yield from score_rows(
            label._replace(metric="mean_rank"), mean_of(ranks, photos), model_seeds
        )
    for rival in baselines:
        label = Row("difference", versus=rival, dataset=task.name, metric="p@1")
        yield from difference_rows(
            [(label._replace(model=model), precision[model] - precision[rival]) for model in scores]
        )


def _candidates_only(task: RetrievalSet) -> Floats:
    """Prefers the largest box, or the answer that was right most often in training."""
    counts = Counter(item.target for item in task.train)
    longest = max(len(item.candidates) for item in task.validation)
    scores = np.full((len(task.validation), longest), -np.inf)
    for row, item in enumerate(task.validation):
        priors = [c.area if isinstance(c, Box) else counts[c] for c in item.candidates]
        scores[row, : len(priors)] = priors
    return scores


def _warn(run: RunResults) -> Iterator[str]:
    for row in run.results.all("difference", versus=CHANCE, metric="p@1"):
        if row.low is not None and row.low <= 0:
            yield (
                f"{row.model} is not shown to beat chance on its own task "
                f"(P@1 {format_interval(row, signed=True)} points), so it may have learned nothing."
            )


def _retrieval_table(run: RunResults) -> Table:
    columns = metrics(number, **{"p@1": "P@1, %"}) | metrics(two_places, mean_rank="mean rank")
    return Table(
        "retrieval",
        "The pre-training tasks, on the validation split",
        "candidates_only picks the most frequent answer or the largest box, and sees neither "
        "input. A hub below it has learned less than that rule.",
        *run.pivot(run.results.all("retrieval"), ("dataset", "model"), columns),
    )


ANALYSIS = Analysis(
    "retrieval",
    labels=Labels(("retrieval",), metrics=("p@1", "mean_rank")) | DIFFERENCES,
    measure=_measure,
    warn=_warn,
    show=lambda run: [_retrieval_table(run)],
)
