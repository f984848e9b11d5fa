"""Does a model rely on the photo, and does it merge it with the text?"""

import itertools
from collections.abc import Iterator

from hubspoke.analyses.core.analysis import Analysis
from hubspoke.analyses.core.decision_rule import Answer, Gains
from hubspoke.analyses.core.differences import DIFFERENCES, Comparison, family_rows
from hubspoke.analyses.core.model_outputs import ModelOutputs
from hubspoke.analyses.core.run_results import RunResults
from hubspoke.analyses.core.verdicts import Question, verdict
from hubspoke.display.table import Columns, Table, count, number
from hubspoke.runs.cards import ModelCard
from hubspoke.runs.names import ADDITIVE, SHUFFLED_IMAGE, SHUFFLED_TEXT
from hubspoke.runs.results import Row
from hubspoke.runs.verdicts import Verdict
from hubspoke.scoring.needs import PredictionKey

RELIES = Question("relies", "Does it rely on the photo?")
MERGES = Question("merges", "Does it merge photo and text?")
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


def reliance(gains: Gains, model: ModelCard) -> Row | None:
    """The difference that shows whether a model uses the photo."""
    return gains.gain(
        model.name, model.name, ADDITIVE if gains.benchmark.is_paired else SHUFFLED_IMAGE
    )


def _relies(gains: Gains, model: ModelCard) -> Answer:
    answer = gains.against(reliance(gains, model))
    return answer._replace(same_as=MERGES.name) if gains.benchmark.is_paired else answer


def _merges(gains: Gains, model: ModelCard) -> Answer:
    return gains.against(gains.gain(model.name, model.name, ADDITIVE))


def _judge(run: RunResults) -> Iterator[Verdict]:
    score, models = run.score_title, run.cards.judged
    rule = f"Its {score} must fall when the photos are shuffled."
    yield verdict(run, RELIES, rule=rule, ask=_relies, models=models)
    rule = f"Its {score} must beat that of its additive projection (EMAP)."
    if run.is_study:
        rule += " This is about the hub together with its read-out."
    else:
        rule += (
            " A dot product does so almost by construction, so for a dual encoder this shows no "
            "deep fusion."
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
        "projection needs no merging. Shuffled text should be at chance: it checks the plumbing. "
    )
    if run.is_study:
        reading += "Frozen hubs are under the paper's probe here."
        grid = run.pivot(rows, ("model",), {"plain": ({"condition": None}, number), **CONTROLS})
    else:
        reading += "A model that reads photo and text together is controlled on a sample of n."
        columns = CONTROLS | {"n": ({"condition": ADDITIVE}, count)}
        grid = run.pivot(rows, ("model", "dataset"), columns)
    return Table("controls", f"Controls: {run.score_title}, %", reading, *grid)


ANALYSIS = Analysis(
    "merging",
    labels=DIFFERENCES,
    measure=_measure,
    judge=_judge,
    show=lambda run: [_controls_table(run)],
)
