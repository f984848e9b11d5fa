"""The paired differences that the verdicts rest on.

A family, within which Holm's correction applies, is one comparison made for each model of a hub.
"""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache

from hubspoke.analyses.foil import Predictions, Scored
from hubspoke.analyses.rows import compared
from hubspoke.measures.estimates import Estimate
from hubspoke.measures.foil_scores import Truth
from hubspoke.runs.names import BASELINES, CHANCE, TASKS, model_name, setting_of
from hubspoke.runs.results import Row


def differences(
    predictions: Predictions,
    truth: Truth,
    hubs: Mapping[str, Sequence[str]],
    twins: Mapping[str, str],
) -> Iterator[Row]:
    """`hubs` has each hub's models, and `twins` the concatenating twin of each that has one."""

    @cache
    def scores(model: str, condition: str | None = None) -> dict[str, Estimate]:
        return truth.scores(predictions[Scored(model, "foil", condition)])

    def family(pairs: Iterable[tuple[str, str]], condition: str | None = None) -> Iterator[Row]:
        pairs = list(pairs)
        for metric in dict.fromkeys([truth.main_metric, "auroc", "accuracy"]):
            yield from compared(
                [
                    (
                        Row("difference", model, rival, "foil", condition, metric),
                        scores(model)[metric]
                        - (0.5 if rival == CHANCE else scores(rival, condition)[metric]),
                    )
                    for model, rival in pairs
                ]
            )

    for hub, names in hubs.items():
        models = [name for name in names if setting_of(name) != "random2"]
        pretrained = [name for name in models if setting_of(name) in TASKS]
        for control in ("shuffled_image", "additive"):
            if Scored(models[0], "foil", control) in predictions:
                yield from family(zip(models, models, strict=True), control)
        for rival in (CHANCE, *BASELINES):
            yield from family((model, rival) for model in models)
        random = model_name(hub, "random")
        yield from family((model, random) for model in pretrained)
        yield from family(itertools.combinations(pretrained, 2))
        yield from family(
            (model_name(hub, "fully_foil"), frozen) for frozen in (random, *pretrained)
        )
        if hub in twins:
            yield from family((name, model_name(twins[hub], setting_of(name))) for name in models)
