"""What did a fine-tuning change? Each model is set against the base that `--twin` names."""

from collections.abc import Iterator

import numpy as np

from hubspoke.analyses.core.analysis import Analysis
from hubspoke.analyses.core.decision_rule import (
    CANNOT_TELL,
    NO,
    NOT_MEASURED,
    WORSE,
    YES,
    Answer,
    Gains,
)
from hubspoke.analyses.core.differences import DIFFERENCES, Comparison, difference
from hubspoke.analyses.core.model_outputs import ModelOutputs
from hubspoke.analyses.core.outcomes import BROKEN, FLIPS, MENDED, flips
from hubspoke.analyses.core.rows import difference_rows
from hubspoke.analyses.core.run_results import METRIC_TITLES, RunResults
from hubspoke.analyses.core.verdicts import Question, verdict
from hubspoke.analyses.shared.comparisons import quoted_differences
from hubspoke.measures.estimates import Estimate
from hubspoke.measures.intervals import FEWEST_CLUSTERS, Margins, bonferroni
from hubspoke.runs.cards import ModelCard
from hubspoke.runs.names import ADDITIVE, NO_PHOTO, SHUFFLED_IMAGE
from hubspoke.runs.results import Labels, Row
from hubspoke.runs.verdicts import Verdict, format_interval
from hubspoke.scoring.needs import PredictionKey

CHANGE = Question("change", "Is it better than its base?")
BETTER, WORSE_OFF, SAME = "better", "worse", "same"
CHANGES = {YES: BETTER, WORSE: WORSE_OFF, NO: SAME, CANNOT_TELL: CANNOT_TELL}
_BLIND, _FLIPS = "blind_change", "flips"
_RULE = (
    "Its score less the base's, on the same items, must have an interval above zero for better, "
    'and below zero for worse. "Same" needs one within the margin. The intervals are widened by '
    "Bonferroni's method for the comparisons with the base, and for no others."
)


def _measure(outputs: ModelOutputs) -> Iterator[Row]:
    tuned = [card for card in outputs.cards.judged if card.base]
    cases = [
        Comparison(card.name, str(card.base), benchmark.name)
        for card, benchmark in outputs.cases(tuned)
        if outputs.cards.model(card.base).takes(benchmark.name)
    ]
    changes = [difference(outputs, case) for case in cases]
    yield from difference_rows(changes, margins=Margins(outputs.margin), correct=bonferroni)
    yield from quoted_differences(outputs, [(c, outputs.cards.model(c.base)) for c in tuned])
    yield from difference_rows([blind for case in cases for blind in _blind_change(outputs, case)])
    for model, base, dataset, _ in cases:
        for metric, marks in flips(outputs, outputs.cards.model(model), dataset).items():
            yield Row(_FLIPS, model, base, dataset, metric=metric, value=marks.sum(), n=len(marks))


def _blind_change(outputs: ModelOutputs, case: Comparison) -> Iterator[tuple[Row, Estimate]]:
    """The change under the best control of both models in which the photo cannot help."""
    shape = outputs.shape(case.dataset)
    by_text = ADDITIVE if shape.main_metric != "auroc" else SHUFFLED_IMAGE
    for control in (NO_PHOTO, by_text, SHUFFLED_IMAGE):
        now, before = (PredictionKey(name, case.dataset, control) for name in case[:2])
        if now not in outputs.predictions or before not in outputs.predictions:
            continue
        rows = ~np.isnan(outputs.predictions[now][0] + outputs.predictions[before][0])
        has_both = set(shape.foiled[rows]) == set(shape.foiled)
        if has_both and len(set(shape.clusters[rows])) >= FEWEST_CLUSTERS:
            after, first = (
                outputs.scores(key, beside=other)[shape.main_metric]
                for key, other in ((now, before), (before, now))
            )
            yield Row(_BLIND, *case[:3], control, shape.main_metric), after - first
            return


def wording_gain(run: RunResults, model: str, dataset: str) -> Row | None:
    """A model's gain over its base where the photo cannot help, if that is clear."""
    blind = run.results.one(_BLIND, model=model, dataset=dataset)
    return blind if blind and (blind.low or 0) > 0 else None


def flipped(run: RunResults, model: str, dataset: str) -> list[Row]:
    """The rows of the items that were mended and broken, or none."""
    return run.results.all(_FLIPS, model=model, dataset=dataset)


def _change(gains: Gains, card: ModelCard) -> Answer:
    run, benchmark = gains.run, gains.benchmark
    if not (change := gains.gain(card.name, str(card.base))):
        reason = dict(run.cards.model(card.base).skipped)[benchmark.name]
        return Answer(NOT_MEASURED, f"{card.base} cannot be asked, as {reason}")
    found, evidence, _ = gains.against(change)
    labels = {"dataset": benchmark.name, "metric": benchmark.metric, "condition": None}
    before, now = (run.results.all("foil", model=m, **labels)[0] for m in (card.base, card.name))
    title = METRIC_TITLES[benchmark.metric]
    sentences = [f"Its {title} goes from {before.value:.1%} to {now.value:.1%}"]
    if counts := {row.metric: row.value for row in flipped(run, card.name, benchmark.name)}:
        sentences[0] += (
            f", with {counts[MENDED]:,.0f} items mended and {counts[BROKEN]:,.0f} broken"
        )
    sentences.append(f"That is {evidence}")
    if found == YES and (blind := wording_gain(run, card.name, benchmark.name)):
        is_most = 2 * (blind.value or 0) >= (change.value or 0)
        sentences.append(
            f"It gains {format_interval(blind, signed=True)} with no use of the photo too, so "
            + ("it learned the wording" if is_most else "a part of that is the wording")
        )
    return Answer(CHANGES[found], ". ".join(sentences))


def _judge(run: RunResults) -> Iterator[Verdict]:
    if tuned := [card for card in run.cards.judged if card.base]:
        yield verdict(run, CHANGE, rule=_RULE, ask=_change, models=tuned, takes_galleries=True)


ANALYSIS = Analysis(
    CHANGE.name,
    labels=DIFFERENCES | Labels((_BLIND, _FLIPS), FLIPS),
    measure=_measure,
    judge=_judge,
)
