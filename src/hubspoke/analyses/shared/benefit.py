"""Does a model benefit from the photo, or could a blind one do as well?"""

import itertools
from collections.abc import Iterator, Sequence

from hubspoke.analyses.core.analysis import Analysis
from hubspoke.analyses.core.decision_rule import CANNOT_TELL, NO, WORSE, YES, Answer, Gains, judge
from hubspoke.analyses.core.differences import DIFFERENCES, Comparison, family_rows
from hubspoke.analyses.core.model_outputs import ModelOutputs
from hubspoke.analyses.core.run_results import RunResults
from hubspoke.analyses.core.verdicts import Question, verdict
from hubspoke.analyses.shared.merging import ignores_the_photo, reliance
from hubspoke.measures.intervals import FEWEST_CLUSTERS
from hubspoke.measures.shapes.shape import WITH_FOILS
from hubspoke.runs.cards import ModelCard, SetCard
from hubspoke.runs.names import BLIND_WORDS, CHANCE, COMMON_ANSWER, NO_PHOTO, REVERSED
from hubspoke.runs.results import Row
from hubspoke.runs.verdicts import Verdict, format_interval
from hubspoke.scoring.needs import PredictionKey

BENEFITS = Question("benefits", "Does it benefit from the photo?")
_CUES = {
    "blind_text": "The text alone",
    "blind_image": "The photo alone",
    "shorter_caption": "A caption's length",
    "blind_words": "The choice of words",
    "surface_form": "Letter case, spacing or punctuation",
}
_SOLVED = 0.9


def _measure(outputs: ModelOutputs) -> Iterator[Row]:
    """Compares each model with chance and each blind baseline, reversed too where under chance."""
    sets = outputs.cards.judged_sets
    rivals: list[tuple[str, str | None, list[SetCard]]] = [(CHANCE, None, sets)]
    for blind in outputs.cards.blind:
        taken = [s for s in sets if blind.takes(s.name)]
        wrong = [
            s
            for s in taken
            if outputs.scores(PredictionKey(blind.name, s.name))[s.metric].value < s.chance
        ]
        rivals += [(blind.name, None, taken), (blind.name, REVERSED, wrong)]
    for family, (rival, condition, rival_sets) in itertools.product(outputs.cards.families, rivals):
        cases = ((card, s) for card in family for s in rival_sets if card.takes(s.name))
        yield from family_rows(
            outputs, (Comparison(card.name, rival, s.name, condition) for card, s in cases)
        )


def _benefits(gains: Gains, model: ModelCard) -> Answer:
    """The worst answer of all, and among equal answers the one over the strongest rival."""
    if blind := ignores_the_photo(gains, model):
        return blind
    rows = [reliance(gains, model), gains.gain(model.name, CHANCE)]
    rows.append(gains.gain(model.name, model.name, NO_PHOTO))
    for rival in gains.run.cards.blind:
        if rival.is_rival:
            rows += [gains.gain(model.name, rival.name, way) for way in (None, REVERSED)]
    order = [WORSE, NO, CANNOT_TELL, YES]
    ranked = sorted(
        filter(None, rows), key=lambda row: (order.index(judge(row, gains.margins)), row.value)
    )
    return gains.against(ranked[0], beside=ranked[1:])


def _judge(run: RunResults) -> Iterator[Verdict]:
    rule = (
        f"It must rely on the photo, and its {run.score_title} must beat chance and every blind "
        "baseline, either way round."
    )
    if not run.cards.with_role("blind_model"):
        rule += " A trained text-only model, which may be stronger than the rules, is not measured."
    yield verdict(run, BENEFITS, rule=rule, ask=_benefits, models=run.cards.judged)


def _warn(run: RunResults) -> Iterator[str]:
    """Names each blind baseline that is clearly off chance. One line covers an audit's sets."""
    chance = {card.name: card.chance for card in run.cards.judged_sets}
    scores = [row for row in run.main_scores() if row.dataset in chance]
    yield from _too_few(run, scores)
    # An open question has no foil to give away, and the opposite of a wrong answer is not right.
    open_sets = [card.name for card in run.cards.judged_sets if card.asks not in WITH_FOILS]
    yield from _beaten_by_common_answers(run, [row for row in scores if row.dataset in open_sets])
    scores, solved = [row for row in scores if row.dataset not in open_sets], set()
    for blind in run.cards.blind:
        hinted = []
        for row in scores:
            level = chance[str(row.dataset)]
            if row.model != blind.name or not _is_off(row, level, run.margin):
                continue
            if row.dataset in solved:
                continue
            value = row.value or 0
            turned = ", reversed" if value < level else ""
            if run.is_study:
                yield _given_away(blind, row, level)
            elif max(value, 1 - value) >= _SOLVED:
                solved.add(row.dataset)
                yield (
                    f"{row.dataset} is solved without the photo: {blind.name} scores "
                    f"{format_interval(row)}%{turned}. A score on it says little about a model's "
                    "sight."
                )
            else:
                hinted.append(f"{row.dataset} ({100 * value:.0f}%{turned})")
        if hinted:
            cue = _CUES.get(blind.name, f"The language prior, as {blind.name} has it,")
            yield f"{cue} partly gives foils away, in {', '.join(hinted)}."
    if not run.is_study:
        yield from _beaten_blind(run, scores)
    yield from _answered_blind(run)


def _too_few(run: RunResults, scores: Sequence[Row]) -> Iterator[str]:
    sets = list(dict.fromkeys(str(row.dataset) for row in scores if row.low is None))
    if sets and run.is_study:
        yield f"Fewer than {FEWEST_CLUSTERS} test photos give no interval, and so no verdict."
    elif sets:
        limit = ", or raise --limit" if run.manifest.get("limit") else ""
        yield (
            f"Fewer than {FEWEST_CLUSTERS} unrelated photos give no interval, and so no verdict, "
            f"in {', '.join(sets)}. Any score there may be luck. Add photos{limit}."
        )


def _beaten_blind(run: RunResults, scores: Sequence[Row]) -> Iterator[str]:
    """Names the sets on which a blind baseline scores higher than every model.

    A baseline whose interval holds chance is passed over, since some model must come last.
    """
    for benchmark in run.cards.judged_sets:
        rows = {str(row.model): row for row in scores if row.dataset == benchmark.name}
        models = [rows[card.name].value or 0 for card in run.cards.judged if card.name in rows]
        rivals = [
            row
            for card in run.cards.blind
            if card.is_rival and (row := rows.get(card.name))
            if row.low is None or _is_off(row, benchmark.chance, run.margin)
        ]
        if not (models and rivals):
            continue
        best = max(rivals, key=_either_way)
        if _either_way(best) > max(*models, benchmark.chance) + run.margin:
            turned = " reversed" if (best.value or 0) < benchmark.chance else ""
            whom = "the best model" if len(models) > 1 else "the model"
            yield (
                f"A blind baseline beats {'every model' if len(models) > 1 else whom} on "
                f"{benchmark.name}: {best.model}{turned} scores {_either_way(best):.0%} with no "
                f"photo, and {whom} {max(models):.0%}."
                + (" The photos are too few to test that." if best.low is None else "")
            )


def _beaten_by_common_answers(run: RunResults, scores: Sequence[Row]) -> Iterator[str]:
    for rule in (row for row in scores if row.model == COMMON_ANSWER):
        judged = (row for row in scores if run.cards.model(row.model).is_judged)
        best = max(row.value or 0 for row in judged if row.dataset == rule.dataset)
        if (rule.value or 0) > best + run.margin:
            yield (
                f"On {rule.dataset}, the commonest answer to each kind of question matches "
                f"{rule.value:.0%} of the time, and no model does more than {best:.0%}. See in "
                "answers.csv whether the answers are too long to match."
            )


def _either_way(score: Row) -> float:
    return max(score.value or 0, 1 - (score.value or 0))


def _answered_blind(run: RunResults) -> Iterator[str]:
    """Warns where the question alone beats chance in accuracy, the metric that is quoted."""
    for benchmark in run.cards.judged_sets:
        if not (chance := benchmark.official.get("accuracy")):
            continue
        labels = {"dataset": benchmark.name, "metric": "accuracy", "condition": None}
        row = run.results.one("foil", model=BLIND_WORDS, **labels)
        if row and (row.value or 0) > chance and _is_off(row, chance, run.margin):
            yield (
                f"The question alone, with no photo, gets an accuracy of {format_interval(row)}% "
                f"on {benchmark.name}. Read a model's accuracy against that, not against "
                f"{chance:.0%}."
            )


def _is_off(score: Row, chance: float, margin: float) -> bool:
    if score.value is None or score.low is None or score.high is None:
        return False
    return not score.low <= chance <= score.high and abs(score.value - chance) > margin


def _given_away(blind: ModelCard, row: Row, chance: float) -> str:
    score = f"{blind.name} scores {format_interval(row)}%"
    if (row.value or 0) < chance:
        return f"{score}, below chance. Reversed, it would beat chance, so the foils are biased."
    warning = f"{_CUES[blind.name]} gives foils away: {score}, where chance is {chance:.0%}."
    return warning if blind.is_rival else f"{warning} The models were given normalised captions."


ANALYSIS = Analysis("benefit", labels=DIFFERENCES, measure=_measure, judge=_judge, warn=_warn)
