"""Does a model rely on the photo, and does it merge it with the text?"""

import itertools
from collections.abc import Iterator

import numpy as np

from hubspoke.analyses.core.analysis import Analysis
from hubspoke.analyses.core.decision_rule import NO, NOT_MEASURED, YES, Answer, Gains, judge
from hubspoke.analyses.core.differences import DIFFERENCES, Comparison, family_rows
from hubspoke.analyses.core.model_outputs import ModelOutputs
from hubspoke.analyses.core.run_results import RunResults
from hubspoke.analyses.core.verdicts import Question, verdict
from hubspoke.display.table import Columns, Table, count, number
from hubspoke.measures.intervals import FEWEST_CLUSTERS
from hubspoke.runs.cards import ModelCard
from hubspoke.runs.names import ADDITIVE, SHUFFLED_IMAGE, SHUFFLED_TEXT
from hubspoke.runs.results import Labels, Row
from hubspoke.runs.verdicts import Verdict
from hubspoke.scoring.needs import PredictionKey

RELIES = Question("relies", "Does it rely on the photo?")
MERGES = Question("merges", "Does it merge photo and text?")
_UNMOVED = "unmoved_scores"
_TOO_MANY_REQUESTS = (
    "on texts that stand alone, that would take 16 more requests for each. Pairs, groups and "
    "multiple choice measure it"
)
CONTROLS: Columns = {
    "photos shuffled": ({"condition": SHUFFLED_IMAGE}, number),
    "additive projection": ({"condition": ADDITIVE}, number),
    "text shuffled": ({"condition": SHUFFLED_TEXT}, number),
}


def _measure(outputs: ModelOutputs) -> Iterator[Row]:
    for family, control in itertools.product(outputs.cards.families, (SHUFFLED_IMAGE, ADDITIVE)):
        comparisons = [
            Comparison(card.name, card.name, benchmark.name, control)
            for card, benchmark in itertools.product(family, outputs.cards.judged_sets)
            if PredictionKey(card.name, benchmark.name, control) in outputs.predictions
        ]
        yield from family_rows(outputs, comparisons)
    if outputs.study is None:
        yield from _unmoved_rows(outputs)


def _unmoved_rows(outputs: ModelOutputs) -> Iterator[Row]:
    """A row for each model and set whose scores all keep their order when photos are shuffled."""
    for card, benchmark in itertools.product(outputs.cards.judged, outputs.items.judged):
        key = PredictionKey(card.name, benchmark.name)
        if (shuffled := outputs.predictions.get(key._replace(condition=SHUFFLED_IMAGE))) is None:
            continue
        rows = ~np.isnan(shuffled[0])
        before, after = (
            np.array(
                [np.unique(of_prompt, return_inverse=True)[1] for of_prompt in logits[:, rows]]
            )
            for logits in (outputs.predictions[key], shuffled)
        )
        if len(set(benchmark.shape.clusters[rows])) >= FEWEST_CLUSTERS and (before == after).all():
            yield Row(_UNMOVED, model=card.name, dataset=benchmark.name, value=int(rows.sum()))


def ignores_the_photo(gains: Gains, model: ModelCard) -> Answer | None:
    """A plain "no" for a model whose scores do not move with the photo, and else None."""
    unmoved = gains.run.results.one(_UNMOVED, model=model.name, dataset=gains.benchmark.name)
    additive = gains.gain(model.name, model.name, ADDITIVE)
    if unmoved is None or (additive and additive.value):
        return None
    return Answer(
        NO,
        f"Its scores do not move with the photo: with other photos, all {unmoved.value:,.0f} keep "
        "their order",
    )


def reliance(gains: Gains, model: ModelCard) -> Row | None:
    """The difference that shows whether a model uses the photo."""
    if gains.benchmark.is_paired:
        return _merging(gains, model)
    return gains.gain(model.name, model.name, SHUFFLED_IMAGE)


def _merging(gains: Gains, model: ModelCard) -> Row | None:
    """The gain over the additive projection. In an audit, a yes must hold over shuffled photos."""
    additive, shuffled = (gains.gain(model.name, model.name, c) for c in (ADDITIVE, SHUFFLED_IMAGE))
    if gains.run.is_study or not (additive and shuffled):
        return additive
    is_unconfirmed = judge(additive, gains.margins) == YES != judge(shuffled, gains.margins)
    return shuffled if is_unconfirmed else additive


def _relies(gains: Gains, model: ModelCard) -> Answer:
    answer = ignores_the_photo(gains, model) or gains.against(reliance(gains, model))
    return answer._replace(same_as=MERGES.name) if gains.benchmark.is_paired else answer


def _merges(gains: Gains, model: ModelCard) -> Answer:
    if blind := ignores_the_photo(gains, model):
        return blind
    if gains.benchmark.asks == "open":
        return Answer(NOT_MEASURED, "a written answer has no score to split into two parts")
    if model.is_served and not gains.benchmark.is_paired:
        return Answer(NOT_MEASURED, _TOO_MANY_REQUESTS)
    return gains.against(_merging(gains, model))


def _judge(run: RunResults) -> Iterator[Verdict]:
    score, models = run.score_title, run.cards.judged
    rule = f"Its {score} must fall when the photos are shuffled."
    yield verdict(run, RELIES, rule=rule, ask=_relies, models=models)
    rule = f"Its {score} must beat that of its additive projection (EMAP)."
    if run.is_study:
        rule += " This is about the hub together with its read-out."
    else:
        rule += (
            " It must also fall when the photos are shuffled. A dot product does both almost by "
            "construction, so for a dual encoder this shows no deep fusion."
        )
    if any(card.is_paired for card in run.cards.judged_sets):
        rule += (
            " On pairs this is also the test of whether it relies on the photo: whatever the photo "
            "adds by itself is the same for both captions."
        )
    yield verdict(run, MERGES, rule=rule, ask=_merges, models=models)


def _controls_table(run: RunResults) -> Table:
    main = {(card.name, card.metric) for card in run.cards.judged_sets}
    rows = [row for row in run.results.all("foil") if (row.dataset, row.metric) in main]
    reading = (
        "What survives shuffled photos owes nothing to the photo, and what survives the additive "
        "projection needs no merging. Shuffled text should be at chance: it checks the plumbing."
    )
    if run.is_study:
        grid = run.pivot(rows, ("model",), {"plain": ({"condition": None}, number), **CONTROLS})
    else:
        reading += " A model that reads photo and text together is controlled on a sample of n."
        columns = CONTROLS | {"n": ({"condition": ADDITIVE}, count)}
        grid = run.pivot(rows, ("model", "dataset"), columns)
    return Table("controls", f"Controls: {run.score_title}, %", reading, *grid)


ANALYSIS = Analysis(
    "merging",
    version=2,
    labels=DIFFERENCES | Labels((_UNMOVED,)),
    measure=_measure,
    judge=_judge,
    show=lambda run: [_controls_table(run)],
)
