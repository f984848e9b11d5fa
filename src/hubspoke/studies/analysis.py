"""Every analysis of a study, in the paper's order."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hubspoke.analyses import datasets, foil, learning, modality, training
from hubspoke.analyses.differences import differences
from hubspoke.analyses.foil import Predictions
from hubspoke.analyses.paper import beside_the_paper
from hubspoke.analyses.retrieval import retrieval
from hubspoke.analyses.rows import where_defined
from hubspoke.analyses.similarity import similarity
from hubspoke.files import digest, stream
from hubspoke.hubs.hub import Hub
from hubspoke.measures.intervals import FEWEST_CLUSTERS
from hubspoke.measures.interventions import one_of_each
from hubspoke.models.frozen_hub import FrozenHub
from hubspoke.progress import progress
from hubspoke.runs.names import model_name, setting_of
from hubspoke.runs.results import Row, as_frame
from hubspoke.runs.stages import array_digest, cached_frame, frame_digest
from hubspoke.spokes.features import Lookup
from hubspoke.studies.models import Inputs, Models

_VERSION = 5


def analyse(
    inputs: Inputs, models: Models, baselines: Models, retrained: Models, predictions: Predictions
) -> pl.DataFrame:
    data, seeds = inputs.data, inputs.study.seeds
    truths = {name: splits["test"].truth for name, splits in inputs.foils.items()}
    truth, test = truths["foil"], data.foils["foil"].filter(split="test")
    density_items, margin = inputs.study.analysis.density_items, inputs.study.analysis.margin
    analyses = [
        datasets.sizes(data.tasks, data.foils),
        iter(data.left_out),
        datasets.kept_swaps(data.kept),
        datasets.densities(data.tasks, inputs.vision, inputs.language, limit=density_items),
        _training(models | baselines, seeds),
        _training(retrained, seeds, retrained=True),
        _retrieval(inputs, models),
        foil.table(predictions, truths, seeds),
        foil.breakdown(predictions, truth, test),
        differences(predictions, truth, inputs.plan.models, inputs.plan.twins, margin=margin),
        _learning(inputs, models),
        foil.confidence(predictions, truth, seeds),
        where_defined("RSA and CKA", _similarity(inputs, models)),
        where_defined("Neighbour overlap", _overlap(inputs, models)),
        _variance(inputs, models),
    ]

    def compute() -> pl.DataFrame:
        rows: list[Row] = []
        with progress("Analyses", len(analyses)) as advance:
            for analysis in analyses:
                rows += analysis
                advance(1)
        return as_frame(beside_the_paper(rows))

    return cached_frame(
        "analyses", _key(inputs, [models, baselines, retrained], predictions), compute
    )


def _key(inputs: Inputs, trained: Sequence[Models], predictions: Predictions) -> object:
    data = inputs.data
    return (
        _VERSION,
        inputs.study.seeds,
        inputs.study.analysis.model_dump(),
        inputs.plan.twins,
        [(name, [run.key for run in runs]) for own in trained for name, runs in own.items()],
        list(predictions),
        array_digest(*predictions.values(), inputs.vision.matrix, inputs.language.matrix),
        inputs.foils["foil"]["test"].key,
        [frame_digest(frame) for frame in data.foils.values()],
        digest(repr((data.tasks, data.categories, data.kept, data.left_out))),
    )


def _training(models: Models, seeds: Sequence[int], *, retrained: bool = False) -> Iterator[Row]:
    for name, runs in models.items():
        outputs = [run.outputs for run in runs]
        yield from training.progress_rows(name, outputs, seeds, retrained=retrained)


def _retrieval(inputs: Inputs, models: Models) -> Iterator[Row]:
    for name, task in inputs.data.tasks.items():
        scores = {
            model: [run.outputs["retrieval"] for run in runs]
            for model, runs in models.items()
            if setting_of(model) == name
        }
        yield from retrieval(task, scores, inputs.data.clusters, inputs.study.seeds)


def _learning(inputs: Inputs, models: Models) -> Iterator[Row]:
    splits, seeds = inputs.foils["foil"], inputs.study.seeds
    test = splits["test"]
    probed = {name: runs for name, runs in models.items() if "bits" in runs[0].outputs}
    for name, runs in probed.items():
        logits: dict[str, list[NDArray[np.float32]]] = {"by_epoch": [], "by_size": []}
        for run in runs:
            joint = FrozenHub(run.hub, test.vision, test.language).joint()
            for curve, own in logits.items():
                own.append(run.outputs[curve][:, :-1] @ joint.T + run.outputs[curve][:, -1:])
        by_epoch, by_size = (np.stack(own, axis=1, dtype=np.float64) for own in logits.values())
        epochs, sizes = np.arange(1, len(by_epoch) + 1), runs[0].outputs["sizes"]
        curves = learning.Curve(epochs, by_epoch), learning.Curve(sizes, by_size)
        yield from learning.curves(name, *curves, test.truth, seeds)
    bits = {name: np.stack([run.outputs["bits"] for run in runs]) for name, runs in probed.items()}
    yield from learning.description_length(bits, splits["train"].truth.clusters, seeds)


def _similarity(inputs: Inputs, models: Models) -> Iterator[Row]:
    vision, language = _originals(inputs)
    if len(vision) >= FEWEST_CLUSTERS:
        families = _families(inputs, models)
        for hub, family in zip(inputs.plan.recipes, families, strict=True):
            # How alike two hubs are for sharing their inputs and their form, and nothing else.
            redrawn = [trainer.untrained(draw=1).hub for trainer in inputs.trainers(hub)]
            family[model_name(hub, "redrawn")] = redrawn
        yield from similarity(families, vision, language, inputs.study.seeds)


def _overlap(inputs: Inputs, models: Models) -> Iterator[Row]:
    if inputs.data.categories:
        families = _families(inputs, models)
        yield from modality.overlap(families, *inputs.category_vectors(), inputs.study.seeds)


def _variance(inputs: Inputs, models: Models) -> Iterator[Row]:
    vision, language = _originals(inputs)
    if len(vision) >= FEWEST_CLUSTERS:
        families = _families(inputs, models)
        yield from modality.variance_shares(families, vision, language, inputs.study.seeds)


def _families(inputs: Inputs, models: Models) -> list[dict[str, list[Hub]]]:
    """Each hub's distinct sets of weights: `random2` has those of `random`."""
    return [
        {name: [run.hub for run in models[name]] for name in names if setting_of(name) != "random2"}
        for names in inputs.plan.models.values()
    ]


def _originals(inputs: Inputs) -> tuple[Lookup, Lookup]:
    """Original test captions, each of a different photo."""
    test = inputs.foils["foil"]["test"]
    originals = np.flatnonzero(~test.truth.foiled)
    rng = np.random.default_rng(stream("originals"))
    limit = inputs.study.analysis.rsa_items
    rows = originals[one_of_each(test.truth.clusters[originals], limit, rng)]
    order = np.arange(len(rows))
    return Lookup(test.vision[rows], order), Lookup(test.language[rows], order)
