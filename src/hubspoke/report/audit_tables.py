"""The tables of an audit's report."""

from hubspoke.report.shared_tables import CLASSES, CONTROLS
from hubspoke.report.table import Columns, Table, count, metrics, number, pivot, three_places, whole
from hubspoke.runs.results import Summaries


def summary_table(results: Summaries) -> Table:
    rows = [
        row._replace(dataset=f"{row.dataset} (AUROC)") if row.metric == "auroc" else row
        for row in results.main_scores()
    ]
    columns: Columns = {str(row.model): ({"model": row.model}, number) for row in rows}
    return Table(
        "summary",
        "Pairwise accuracy, % [95% interval]",
        "The share of pairs whose true caption scores higher, with a tie as half. Chance is 50. "
        "shorter_caption and surface_form see no photo, and the latter only case, spacing and "
        "punctuation.",
        *pivot(rows, ("dataset",), columns),
    )


def details_table(results: Summaries) -> Table:
    columns = metrics(ties="ties", auroc="AUROC", accuracy="accuracy") | CLASSES
    return Table(
        "details",
        "Ties, AUROC and thresholded accuracy, %",
        "Accuracy needs a threshold of the model's own, and does not compare with pairwise "
        "accuracy. A threshold set for telling unrelated captions apart passes most foils.",
        *pivot(results.all("foil", condition=None), ("model", "dataset"), columns),
    )


def controls_table(results: Summaries) -> Table:
    columns = CONTROLS | {"n": ({"condition": "additive"}, count)}
    scored = {(row.dataset, row.metric) for row in results.all("difference")}
    rows = [row for row in results.all("foil") if (row.dataset, row.metric) in scored]
    return Table(
        "controls",
        "Pairwise accuracy under the controls, or AUROC for a set with no pairs, %",
        "What survives shuffled photos owes nothing to the photo. A dot product beats its additive "
        "projection almost by construction. A model that reads photo and text together is "
        "controlled on a sample of n. Shuffled text should be at chance, which is 50.",
        *pivot(rows, ("model", "dataset"), columns),
    )


def spaces_table(results: Summaries) -> Table:
    rows = [row for analysis in ("rsa", "cka", "overlap") for row in results.all(analysis)]
    overlaps = {metric: metric for metric in results.distinct("metric", "overlap")}
    header, body = pivot(
        rows,
        ("model", "versus", "condition"),
        metrics(three_places, spearman="RSA", unbiased="CKA", **overlaps),
    )
    reading = (
        "On true captions, each of a different photo. A dual encoder has a space for each tower."
    )
    header[2] = "spaces"
    return Table("similarity", "How alike the spaces are", reading, header, body)


def sets_table(results: Summaries) -> Table:
    columns = metrics(
        whole, photos="photos", items="captions", pairs="pairs", seen_photos="trained on"
    )
    for row in results.all("datasets", metric="cut_captions"):
        columns[f"cut by {row.model}"] = {"model": row.model}, whole
    reading = "A caption is cut where it is longer than a model's limit."
    return Table(
        "sets", "The sets", reading, *pivot(results.all("datasets"), ("dataset",), columns)
    )
