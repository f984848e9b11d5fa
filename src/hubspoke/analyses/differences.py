"""A study's paired differences.

A family, within which Holm's correction applies, is one comparison made for each model of a hub.
"""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache

from hubspoke.analyses.foil import Predictions, Scored
from hubspoke.analyses.rows import difference_rows
from hubspoke.measures.estimates import Estimate
from hubspoke.measures.foil_scores import Truth
from hubspoke.measures.intervals import Margins
from hubspoke.runs.names import (
    BASELINES,
    CHANCE,
    REVERSED,
    TASKS,
    converged,
    model_name,
    setting_of,
)
from hubspoke.runs.results import Row


def differences(
    predictions: Predictions,
    truth: Truth,
    hubs: Mapping[str, Sequence[str]],
    twins: Mapping[str, str],
    *,
    margin: float,
) -> Iterator[Row]:
    """With the paper's probe on each frozen hub, and then with the converged one, for the verdicts.

    `hubs` has each hub's models, and `twins` the concatenating twin of each that has one.
    """
    yield from _differences("difference", predictions, truth, hubs, twins, margins=None)
    under_converged_probes = {
        key: predictions.get(key._replace(condition=converged(key.condition)), logits)
        for key, logits in predictions.items()
    }
    yield from _differences(
        "converged_difference", under_converged_probes, truth, hubs, twins, margins=Margins(margin)
    )


def _differences(
    analysis: str,
    predictions: Predictions,
    truth: Truth,
    hubs: Mapping[str, Sequence[str]],
    twins: Mapping[str, str],
    *,
    margins: Margins | None,
) -> Iterator[Row]:
    ranking_metrics = dict.fromkeys([truth.main_metric, "auroc"])

    @cache
    def scores(model: str, condition: str | None = None) -> dict[str, Estimate]:
        if condition == REVERSED:
            return truth.scores(-predictions[Scored(model)])
        return truth.scores(predictions[Scored(model, "foil", condition)])

    def family(pairs: Iterable[tuple[str, str]], condition: str | None = None) -> Iterator[Row]:
        pairs = list(pairs)
        for metric in [*ranking_metrics, "accuracy"]:
            yield from difference_rows(
                [
                    (
                        Row(analysis, model, rival, "foil", condition, metric),
                        scores(model)[metric]
                        - (0.5 if rival == CHANCE else scores(rival, condition)[metric]),
                    )
                    for model, rival in pairs
                ],
                margins=margins if metric in ranking_metrics else None,
            )

    models = {hub: [m for m in names if setting_of(m) != "random2"] for hub, names in hubs.items()}
    for hub, own in models.items():
        pretrained = [name for name in own if setting_of(name) in TASKS]
        for control in ("shuffled_image", "additive"):
            if Scored(own[0], "foil", control) in predictions:
                yield from family(zip(own, own, strict=True), control)
        for rival in (CHANCE, *BASELINES):
            yield from family((model, rival) for model in own)
            if rival != CHANCE and scores(rival)[truth.main_metric].value < 0.5:
                yield from family(((model, rival) for model in own), REVERSED)
        random = model_name(hub, "random")
        yield from family((model, random) for model in pretrained)
        yield from family(itertools.combinations(pretrained, 2))
        yield from family(
            (model_name(hub, "fully_foil"), frozen) for frozen in (random, *pretrained)
        )
    for earlier, later in itertools.combinations(models, 2):
        hub, other = (earlier, later) if twins.get(earlier) == later else (later, earlier)
        pairs = ((model, model_name(other, setting_of(model))) for model in models[hub])
        yield from family((model, rival) for model, rival in pairs if rival in models[other])
