"""Which modality shapes a hub? Its lead as it is used, beside its lead before training."""

from collections.abc import Iterator

from hubspoke.analyses.core.analysis import Analysis, Part
from hubspoke.analyses.core.decision_rule import (
    CANNOT_TELL,
    NO,
    NOT_MEASURED,
    WORSE,
    YES,
    Answer,
    Gains,
    judge,
)
from hubspoke.analyses.core.differences import DIFFERENCES
from hubspoke.analyses.core.model_outputs import ModelOutputs
from hubspoke.analyses.core.questions import LEAD_MARGINS, MODALITY
from hubspoke.analyses.core.rows import where_defined
from hubspoke.analyses.core.run_results import RunResults
from hubspoke.analyses.core.verdicts import verdict
from hubspoke.analyses.study.modality_measures import overlap, variance_shares
from hubspoke.display.table import Cell, Table, metrics, number, three_places
from hubspoke.measures.intervals import FEWEST_CLUSTERS
from hubspoke.runs.cards import ModelCard
from hubspoke.runs.results import Labels, Row
from hubspoke.runs.verdicts import Verdict, format_interval

_RULE = (
    f"One must lead by over {100 * LEAD_MARGINS.beyond:g} points in the share of the hub's "
    "variance, and not trail in neighbour overlap. Where the spokes' scale gives the untrained hub "
    'that lead already, it depends on scale. "Neither" needs a lead within '
    f"{100 * LEAD_MARGINS.within:g} points of zero."
)
_DEPENDS = "depends on scale"
_LEADERS = {YES: "vision", WORSE: "language", NO: "neither"}
_EQUALISED = (
    "Equalised inputs are standardised, so that a spoke's scale, mean and width play no part. A "
    "trained hub is never given them unless it was trained on them."
)
_OLD_EQUALISED = (
    "The equalised rows follow the old definition: both inputs at one norm, which favours the "
    "spoke with fewer dimensions. Do not quote them."
)


def _measure(outputs: ModelOutputs) -> Iterator[Row]:
    study = outputs.of_study
    families = outputs.cards.families
    if study.categories:
        yield from where_defined("Neighbour overlap", overlap(families, study.categories))
    yield from variance_shares(families, study.originals, study.standardising)


def leader(gains: Gains, card: ModelCard) -> Answer:
    """The modality that leads, from the model's lead as used and before training."""
    results, model = gains.run.results, card.name
    untrained = gains.run.cards.random_hub(card).name
    lead, before, before_equalised = (
        results.one("vision_lead", model=name, condition=condition, metric="variance")
        for name, condition in ((model, "raw"), (untrained, "raw"), (untrained, "equalised"))
    )
    if not (lead and before and before_equalised):
        return Answer(NOT_MEASURED, "too few test photos")
    overlap_lead = results.one("vision_lead", model=model, condition="raw", dataset="categories")
    why = f"vision's lead in variance is {_points(lead)}"
    if model != untrained:
        why += f", before training {_points(before)}"
    why += f", untrained on equalised inputs {_points(before_equalised)}"
    if overlap_lead:
        why += f"; in overlap it is {_points(overlap_lead)}"
    if lead.low is None or lead.high is None:
        return Answer(
            CANNOT_TELL, f"{why}. Short of photos: it needs at least {4 * FEWEST_CLUSTERS}"
        )

    side = judge(lead, LEAD_MARGINS)
    if side == CANNOT_TELL:
        return Answer(CANNOT_TELL, f"{why}. {gains.shortfall([lead])}")
    if overlap_lead and {side, judge(overlap_lead, LEAD_MARGINS)} == {YES, WORSE}:
        return Answer("the measures disagree", why)
    if model == untrained and judge(before_equalised, LEAD_MARGINS) == side:
        return Answer(_LEADERS[side], why)
    from_scale = (before.value or 0) - (before_equalised.value or 0)
    may_be_scale = {
        YES: from_scale > min(lead.low, LEAD_MARGINS.within),
        WORSE: from_scale < max(lead.high, -LEAD_MARGINS.within),
        NO: abs(from_scale) > LEAD_MARGINS.within,
    }
    return Answer(_DEPENDS if may_be_scale[side] else _LEADERS[side], why)


def _points(lead: Row) -> str:
    return format_interval(lead, digits=0, signed=True)


def _judge(run: RunResults) -> Iterator[Verdict]:
    yield verdict(run, MODALITY, rule=_RULE, ask=leader, models=run.cards.judged)


def _show(run: RunResults) -> Iterator[Part]:
    is_old = run.manifest["format"] == 1
    yield _leads_table(run, is_old=is_old)
    yield _variance_table(run, is_old=is_old)
    yield from (_overlap_table(run, condition, is_old=is_old) for condition in ("raw", "equalised"))


def _leads_table(run: RunResults, *, is_old: bool) -> Table:
    rows: list[list[Cell]] = []
    leads = run.results.all("vision_lead", condition="raw")
    for lead in sorted(leads, key=lambda row: row.metric != "variance"):
        untrained = run.cards.random_hub(run.cards.model(lead.model)).name
        before = (
            run.results.one("vision_lead", model=untrained, metric=lead.metric, condition=inputs)
            for inputs in ("raw", "equalised")
        )
        points = (number(row, digits=0, signed=True) if row else "" for row in (lead, *before))
        rows.append([str(lead.metric), str(lead.model), untrained, *points])
    return Table(
        "leads",
        "Vision's lead over language, in points",
        "A lead that is there before training was not learned, and one that equalising removes "
        "comes from the spokes' scale. Intervals are widened for the number of a hub's models. "
        + (_OLD_EQUALISED if is_old else _EQUALISED),
        ["metric", "model", "untrained", "as used", "before training", "before, equalised"],
        rows,
    )


def _variance_table(run: RunResults, *, is_old: bool) -> Table:
    columns = metrics(vision="vision", language="language", interaction="interaction")
    return Table(
        "variance",
        "Shares of the hub's variance, %",
        "With photos and captions paired at random. Interaction is what no sum explains. "
        + (_OLD_EQUALISED if is_old else "Raw is the hub as it is used, with its own scaling."),
        *run.pivot(run.results.all("variance"), ("model", "condition"), columns),
    )


def _overlap_table(run: RunResults, condition: str, *, is_old: bool) -> Table:
    titles = {metric: metric for metric in run.results.distinct("metric", "overlap")}
    reading = {
        "raw": "The share of a category's k nearest neighbours in the hub that a spoke agrees on. "
        "random shows what the inputs give with no training.",
        "equalised": _OLD_EQUALISED
        if is_old
        else "The same for the untrained hubs, with both spokes' vectors standardised.",
    }
    grid = run.pivot(
        run.results.all("overlap", condition=condition),
        ("model",),
        metrics(three_places, **titles),
    )
    title = f"Table 3. Neighbour overlap, {condition} inputs"
    is_raw = condition == "raw"
    return Table(f"table3_{condition}", title, reading[condition], *grid, is_in_paper=is_raw)


ANALYSIS = Analysis(
    "modality",
    labels=DIFFERENCES
    | Labels(
        ("overlap", "variance", "vision_lead"),
        metrics=(
            *("vision", "language", "interaction", "variance"),
            *(f"{space}@{k}" for space in ("vision", "language", "overlap") for k in (1, 10)),
        ),
        conditions=("raw", "equalised"),
    ),
    measure=_measure,
    judge=_judge,
    show=_show,
)
