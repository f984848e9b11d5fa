"""What a study knows beyond its models' scores, for the analyses."""

from collections.abc import Mapping

import numpy as np

from hubspoke.analyses.core.study_outputs import StudyOutputs
from hubspoke.analyses.shared import datasets
from hubspoke.cache.stages import Arrays, array_digest
from hubspoke.files import digest, stream
from hubspoke.measures.interventions import one_of_each
from hubspoke.runs.names import FOIL, model_name
from hubspoke.runs.results import Row
from hubspoke.spokes.features import Lookup
from hubspoke.studies.inputs import Inputs
from hubspoke.studies.spaces import conditions
from hubspoke.studies.study_data import StudyData
from hubspoke.studies.training import Models


def count_rows(data: StudyData) -> list[Row]:
    return [
        *datasets.sizes(data.tasks, data.foils),
        *data.left_out,
        *datasets.kept_swaps(data.kept),
    ]


def study_outputs(
    inputs: Inputs,
    trained: Models,
    retrained: Models,
    standardised: Mapping[str, Mapping[int, Arrays]],
) -> StudyOutputs:
    data, analysis = inputs.data, inputs.study.analysis
    key = digest(
        analysis.model_dump(),
        [
            (name, [run.key for run in runs])
            for models in (trained, retrained)
            for name, runs in models.items()
        ],
        array_digest(inputs.vision.matrix, inputs.language.matrix),
        repr((data.tasks, data.categories)),
        data.clusters,
    )
    judged = [card.name for card in inputs.plan.cards if card.is_judged]
    hubs = {name: [run.hub for run in trained[name]] for name in judged}
    for hub in inputs.plan.recipes:
        redrawn = [trainer.untrained(draw=1).hub for trainer in inputs.training.trainers(hub)]
        hubs[model_name(hub, "redrawn")] = redrawn
    return StudyOutputs(
        key=key,
        seeds=inputs.study.seeds,
        outputs={name: [run.outputs for run in runs] for name, runs in trained.items()},
        retrained_outputs={name: [run.outputs for run in runs] for name, runs in retrained.items()},
        standardised_outputs=standardised,
        standardising=[
            name for name in judged if hubs[name][0].architecture.scaling == "standardise"
        ],
        training_clusters=inputs.training.foils[FOIL][0].truth.clusters,
        tasks=data.tasks,
        clusters=data.clusters,
        vision=inputs.vision,
        language=inputs.language,
        density_items=analysis.density_items,
        originals=conditions(hubs, *_originals(inputs)),
        category_names=list(data.categories),
        categories=conditions(hubs, *inputs.category_vectors()) if data.categories else None,
    )


def _originals(inputs: Inputs) -> tuple[Lookup, Lookup]:
    """The vectors of true test captions, at most one from each cluster."""
    shape = inputs.benchmarks[0].shape
    originals, rng = np.flatnonzero(~shape.foiled), np.random.default_rng(stream("originals"))
    rows = originals[one_of_each(shape.clusters[originals], inputs.study.analysis.rsa_items, rng)]
    vision, language = (Lookup(side[rows], np.arange(len(rows))) for side in inputs.tests)
    return vision, language
