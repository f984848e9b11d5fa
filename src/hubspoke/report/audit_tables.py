"""The tables of an audit's report."""

from hubspoke.report.study_tables import differences_table
from hubspoke.report.table import Columns, Table, cell, metrics, pivot, three_places, whole
from hubspoke.runs.results import Summaries


def audit_sections(results: Summaries) -> dict[str, list[Table]]:
    return {
        "Scores": [summary_table(results), _details_table(results), differences_table(results)],
        "Controls": [_controls_table(results)],
        "The spaces": [_spaces_table(results)],
        "The data": [_sets_table(results)],
    }


def summary_table(results: Summaries) -> Table:
    rows = results.all("foil", condition=None, metric="pairwise_accuracy")
    paired = {row.dataset for row in rows}
    aurocs = results.all("foil", condition=None, metric="auroc")
    rows += [
        row._replace(dataset=f"{row.dataset} (AUROC)")
        for row in aurocs
        if row.dataset not in paired
    ]
    columns: Columns = {str(row.model): ({"model": row.model}, cell) for row in rows}
    return Table(
        "summary",
        "Pairwise accuracy, % [95% interval]",
        "The share of pairs whose true caption scores higher, with a tie as half. Chance is 50. "
        "shorter_caption and surface_form see no photo, and the latter only case, spacing and "
        "punctuation.",
        *pivot(rows, ("dataset",), columns),
    )


def _details_table(results: Summaries) -> Table:
    columns = metrics(
        ties="ties",
        auroc="AUROC",
        accuracy="accuracy",
        original_accuracy="original",
        foiled_accuracy="foiled",
        foil_rate='says "foil"',
    )
    return Table(
        "details",
        "Ties, AUROC and thresholded accuracy, %",
        "Accuracy needs a threshold of the model's own, and does not compare with pairwise "
        "accuracy. A threshold set for telling unrelated captions apart passes most foils.",
        *pivot(results.all("foil", condition=None), ("model", "dataset"), columns),
    )


def _controls_table(results: Summaries) -> Table:
    titles = {
        "shuffled_image": "photos shuffled",
        "additive": "additive projection",
        "shuffled_text": "text shuffled",
    }
    columns: Columns = {title: ({"condition": name}, cell) for name, title in titles.items()}
    columns["n"] = {"condition": "additive"}, lambda row: f"{row.n:,}"
    scored = {(row.dataset, row.metric) for row in results.all("difference")}
    rows = [row for row in results.all("foil") if (row.dataset, row.metric) in scored]
    return Table(
        "controls",
        "Pairwise accuracy under the controls, or AUROC for a set with no pairs, %",
        "What survives shuffled photos owes nothing to the photo. A dot product beats its additive "
        "projection almost by construction. A model that reads photo and text together is "
        "controlled on a sample of n. Shuffled text should be at chance.",
        *pivot(rows, ("model", "dataset"), columns),
    )


def _spaces_table(results: Summaries) -> Table:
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


def _sets_table(results: Summaries) -> Table:
    columns = metrics(
        whole, photos="photos", items="captions", pairs="pairs", seen_photos="trained on"
    )
    for row in results.all("datasets", metric="cut_captions"):
        columns[f"cut by {row.model}"] = {"model": row.model}, whole
    reading = "A caption is cut where it is longer than a model's limit."
    return Table(
        "sets", "The sets", reading, *pivot(results.all("datasets"), ("dataset",), columns)
    )
