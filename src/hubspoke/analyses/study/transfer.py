"""Does what a hub learned transfer? A probe on it must do better than on the random hub."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from hubspoke.analyses.core.analysis import Analysis
from hubspoke.analyses.core.decision_rule import CANNOT_TELL, NO, WORSE, Answer, Gains, judge
from hubspoke.analyses.core.differences import DIFFERENCES, Comparison, family_rows
from hubspoke.analyses.core.model_outputs import ModelOutputs
from hubspoke.analyses.core.questions import TRANSFERS
from hubspoke.analyses.core.rows import difference_rows, score_rows
from hubspoke.analyses.core.run_results import METRIC_TITLES, RunResults
from hubspoke.analyses.core.study_outputs import StudyOutputs
from hubspoke.analyses.core.verdicts import if_trained, not_measured, verdict
from hubspoke.display.table import Table, metrics, three_places, whole
from hubspoke.measures.estimates import mean_of
from hubspoke.runs.cards import ModelCard
from hubspoke.runs.names import FOIL
from hubspoke.runs.results import Labels, Row
from hubspoke.runs.verdicts import Verdict, format_interval

_IN_DOMAIN = "matching"


def _measure(outputs: ModelOutputs) -> Iterator[Row]:
    for family in outputs.cards.families:
        random, pretrained, trained = (
            [card.name for card in family if card.role == role]
            for role in ("random", "pretrained", "fully_trained")
        )
        for pairs in (
            itertools.product(pretrained, random),
            itertools.combinations(pretrained, 2),
            itertools.product(trained, random + pretrained),
        ):
            yield from family_rows(outputs, (Comparison(*pair, FOIL) for pair in pairs))
        yield from _description_length(outputs.of_study, [*random, *pretrained])


def _description_length(study: StudyOutputs, frozen: Sequence[str]) -> Iterator[Row]:
    """Yields the bits that the training labels cost under each hub. The random hub is first.

    A uniform code costs one bit for each label.
    """
    compression = {}
    for model in frozen:
        cost = mean_of(
            np.stack([arrays["bits"] for arrays in study.outputs[model]]), study.training_clusters
        )
        compression[model] = cost.inverse()
        label = Row("transfer", model=model, dataset=FOIL)
        yield from score_rows(label._replace(metric="bits"), cost.times(cost.n), study.seeds)
        yield from score_rows(label._replace(metric="compression"), cost.inverse(), study.seeds)
    random, *pretrained = frozen
    label = Row("difference", versus=random, dataset=FOIL, metric="compression")
    yield from difference_rows(
        [(label._replace(model=m), compression[m] - compression[random]) for m in pretrained]
    )


def _metrics(run: RunResults) -> list[str]:
    return list(dict.fromkeys([run.main_metric, "auroc"]))


def _transfers(gains: Gains, model: ModelCard) -> Answer:
    random = gains.run.cards.random_hub(model)
    found = (gains.gain(model.name, random.name, metric=metric) for metric in _metrics(gains.run))
    rows = list(filter(None, found))
    numbers = (f"{METRIC_TITLES[str(r.metric)]} {format_interval(r, signed=True)}" for r in rows)
    why = f"{', '.join(numbers)} over {random.name}"
    if model.task == _IN_DOMAIN:
        why += "; in-domain"
    answers = {judge(row, gains.margins) for row in rows}
    if still_open := [row for row in rows if judge(row, gains.margins) == CANNOT_TELL]:
        answer = Answer(CANNOT_TELL, f"{why}. {gains.shortfall(still_open)}")
    elif len(answers) == 1 or answers == {NO, WORSE}:
        answer = Answer(NO if NO in answers else answers.pop(), why)
    else:
        answer = Answer(CANNOT_TELL, f"{why}. The two scores disagree, and neither lacks data")
    return if_trained(gains.run, answer, random)


def _in_domain(models: Sequence[ModelCard]) -> str:
    if any(card.task == _IN_DOMAIN for card in models):
        return " (matching is in-domain: it is close to the FOIL task)"
    return ""


def _judge(run: RunResults) -> Iterator[Verdict]:
    scores = " and ".join(METRIC_TITLES[metric] for metric in _metrics(run))
    rule = f"Frozen under a converged probe, it must beat the frozen random hub on {scores}."
    if models := run.cards.with_role("pretrained"):
        yield verdict(run, TRANSFERS, rule=rule, ask=_transfers, models=models, remark=_in_domain)
    else:
        yield not_measured(TRANSFERS, "no hub was pre-trained", rule=rule)


def _transfer_table(run: RunResults) -> Table:
    columns = (
        metrics(whole, bits="bits")
        | metrics(three_places, compression="compression")
        | metrics(whole, epochs_needed="epochs needed", captions_needed="captions needed")
    )
    return Table(
        "transfer",
        "How easily a probe learns from each frozen hub",
        "Bits are the online description length of the training labels, and compression above 1 "
        "means that the hub helps. Epochs and captions needed are the first to come within a point "
        "of the model's own best, so a model that stays near chance needs few. matching is "
        "in-domain: it is close to the FOIL task itself.",
        *run.pivot(run.results.all("transfer"), ("model",), columns),
    )


ANALYSIS = Analysis(
    "transfer",
    labels=Labels(("transfer",), metrics=("bits", "compression")) | DIFFERENCES,
    measure=_measure,
    judge=_judge,
    show=lambda run: [_transfer_table(run)],
)
