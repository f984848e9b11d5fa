"""The tables on which modality shapes a hub. `is_old` says that the run is of format 1."""

from functools import partial

from hubspoke.report.table import Columns, Table, metrics, number, pivot, three_places
from hubspoke.runs.names import hub_of, model_name
from hubspoke.runs.results import Summaries

_EQUALISED = (
    "Equalised inputs are standardised, so that a spoke's scale, mean and width play no part. A "
    "trained hub is never given them unless it was trained on them."
)
_OLD_EQUALISED = (
    "The equalised rows follow the old definition: both inputs at one norm, which favours the "
    "spoke with fewer dimensions. Do not quote them."
)


def leads_table(results: Summaries, *, is_old: bool) -> Table:
    rows = []
    for lead in results.all("vision_lead", condition="raw"):
        rows.append(lead._replace(step=0))
        untrained = model_name(hub_of(str(lead.model)), "random")
        for before in results.all("vision_lead", model=untrained, metric=lead.metric):
            rows.append(before._replace(model=lead.model, step=1))
    points = partial(number, digits=0, signed=True)
    columns: Columns = {
        "as used": ({"step": 0}, points),
        "before training": ({"step": 1, "condition": "raw"}, points),
        "before training, equalised": ({"step": 1, "condition": "equalised"}, points),
    }
    rows.sort(key=lambda row: row.metric != "variance")
    return Table(
        "leads",
        "Vision's lead over language, in points",
        "A lead that is there before training was not learned, and one that equalising removes "
        "comes from the spokes' scale. Intervals are widened for the number of a hub's models. "
        + (_OLD_EQUALISED if is_old else _EQUALISED),
        *pivot(rows, ("metric", "model"), columns),
    )


def variance_table(results: Summaries, *, is_old: bool) -> Table:
    columns = metrics(vision="vision", language="language", interaction="interaction")
    return Table(
        "variance",
        "Shares of the hub's variance, %",
        "With photos and captions paired at random. Interaction is what no sum explains. "
        + (_OLD_EQUALISED if is_old else "Raw is the hub as it is used, with its own scaling."),
        *pivot(results.all("variance"), ("model", "condition"), columns),
    )


def overlap_table(results: Summaries, condition: str, *, is_old: bool) -> Table:
    titles = {metric: metric for metric in results.distinct("metric", "overlap")}
    reading = {
        "raw": "The share of a category's k nearest neighbours in the hub that a spoke agrees on. "
        "random shows what the inputs give with no training.",
        "equalised": _OLD_EQUALISED
        if is_old
        else "The same for the untrained hubs, with both spokes' vectors standardised.",
    }
    grid = pivot(
        results.all("overlap", condition=condition), ("model",), metrics(three_places, **titles)
    )
    title = f"Table 3. Neighbour overlap, {condition} inputs"
    return Table(f"table3_{condition}", title, reading[condition], *grid)
