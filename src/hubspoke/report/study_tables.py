"""The tables of a study's report."""

from collections.abc import Collection
from functools import partial

from hubspoke.report.shared_tables import CLASSES, CONTROLS
from hubspoke.report.table import (
    Cell,
    Columns,
    Number,
    Table,
    count,
    metrics,
    number,
    pivot,
    three_places,
    two_places,
    whole,
)
from hubspoke.runs.names import CONVERGED, converged
from hubspoke.runs.results import Summaries


def sizes_table(results: Summaries, derived: Collection[str]) -> Table:
    header, rows = pivot(
        results.all("datasets"),
        ("dataset", "condition"),
        metrics(whole, photos="photos", items="items"),
    )
    for row in rows:
        source = "derived" if str(row[0]).removesuffix("_unfiltered") in derived else "given"
        if row[0] == "matching":
            source = "derived captions" if "captions" in derived else "given captions"
        row.append(source)
    return Table(
        "table1",
        "Table 1. The data sets",
        "Derived items are made by rule from boxes and captions, and are plainer than people's. "
        "The paper's FOIL training and validation splits seem to share photos, and its test set "
        "is smaller than the published file, so those counts differ even on the official data.",
        ["data set", "split", *header[2:], "source"],
        rows,
    )


def kept_table(results: Summaries) -> Table:
    rows: list[list[Cell]] = [
        [str(row.condition), count(row), whole(row), Number(f"{100 * row.value / row.n:.0f}")]
        for row in results.all("foil_filter")
        if row.value is not None and row.n
    ]
    reading = "A swap is dropped where the words around the noun give it away."
    header = ["true word", "possible swaps", "kept", "%"]
    return Table(
        "kept", "What the filter kept of each category", reading, header, rows, folded=True
    )


def density_table(results: Summaries) -> Table:
    columns: Columns = {
        "photos": ({"model": "vision", "condition": "input"}, two_places),
        "texts": ({"model": "language", "condition": "input"}, two_places),
        "candidates": ({"condition": "candidates"}, two_places),
    }
    reading = "The mean cosine over distinct inputs. In a dense space, all vectors look alike."
    grid = pivot(results.all("density"), ("dataset",), columns)
    return Table("density", "Density of the spokes' spaces (section 4.1)", reading, *grid)


def retrieval_table(results: Summaries) -> Table:
    columns = metrics(number, **{"p@1": "P@1, %"}) | metrics(two_places, mean_rank="mean rank")
    return Table(
        "retrieval",
        "The pre-training tasks, on the validation split",
        "candidates_only picks the most frequent answer or the largest box, and sees neither "
        "input. A hub below it has learned less than that rule.",
        *pivot(results.all("retrieval"), ("dataset", "model"), columns),
    )


def summary_table(results: Summaries) -> Table:
    columns = metrics(accuracy="accuracy", pairwise_accuracy="pairwise", auroc="AUROC")
    columns = {title: ({**own, "condition": None}, form) for title, (own, form) in columns.items()}
    main = "pairwise" if results.main_metric == "pairwise_accuracy" else "AUROC"
    columns[f"{main}, converged probe"] = (
        {"condition": CONVERGED, "metric": results.main_metric},
        number,
    )
    grid = pivot(results.all("foil", dataset="foil"), ("model",), columns)
    return Table("summary", "FOIL test scores, % [95% interval]", "", *grid)


def accuracy_table(results: Summaries) -> Table:
    columns = metrics(accuracy="overall") | CLASSES
    return Table(
        "table2",
        "Table 2. Accuracy on the FOIL task, %",
        "Chance is 50, and the last four rows are blind: a hub owes nothing to the photo until it "
        "beats them. A gain on one class with a loss on the other is only a shifted threshold.",
        *pivot(results.all("foil", dataset="foil", condition=None), ("model",), columns),
    )


def ranking_table(results: Summaries) -> Table:
    columns = metrics(pairwise_accuracy="pairwise", ties="ties", auroc="AUROC")
    return Table(
        "ranking",
        "Scores that need no threshold, %",
        "Pairwise accuracy is the share of pairs whose true caption scores higher, with a tie as "
        "half. It runs higher than accuracy, and the two do not compare. Chance is 50.",
        *pivot(results.all("foil", dataset="foil", condition=None), ("model",), columns),
    )


def converged_table(results: Summaries) -> Table:
    metric = results.main_metric
    columns: Columns = {
        "pairwise": ({"condition": CONVERGED, "metric": "pairwise_accuracy"}, number),
        "AUROC": ({"condition": CONVERGED, "metric": "auroc"}, number),
    }
    for title, (labels, form) in CONTROLS.items():
        columns[title] = {"condition": converged(str(labels["condition"])), "metric": metric}, form
    return Table(
        "converged",
        "The frozen hubs under a converged probe, %",
        "The verdicts on frozen hubs rest on these. The paper's probe, in the tables above, takes "
        "small steps and so gets further on larger vectors. This one standardises them and is "
        f"solved to convergence. The controls are in {metric.replace('_', ' ')}.",
        *pivot(results.all("foil", dataset="foil"), ("model",), columns),
    )


def controls_table(results: Summaries) -> Table:
    columns: Columns = {"plain": ({"condition": None}, number), **CONTROLS}
    rows = results.all("foil", dataset="foil", metric=results.main_metric)
    return Table(
        "controls",
        f"Controls: {results.main_metric.replace('_', ' ')}, %",
        "What survives shuffled photos owes nothing to the photo, and what survives the additive "
        "projection needs no merging. Shuffled text should be at chance: it checks the plumbing. "
        "Frozen hubs are under the paper's probe here.",
        *pivot(rows, ("model",), columns),
    )


def unfiltered_table(results: Summaries) -> Table:
    columns = metrics(accuracy="accuracy", pairwise_accuracy="pairwise", auroc="AUROC")
    rows = [
        row for row in results.all("foil", dataset="foil_unfiltered") if row.condition != CONVERGED
    ]
    return Table(
        "unfiltered",
        "Scores on the unfiltered foils, %",
        "Rows marked retrained were trained on unfiltered foils too, which is the nearest thing "
        "to the paper's setting. blind_text shows how much of their score needs no photo.",
        *pivot(rows, ("model", "condition"), columns),
    )


def diagnostics_table(results: Summaries) -> Table:
    rows = [row for row in results.all("foil") if row.dataset not in ("foil", "foil_unfiltered")]
    rows = [row for row in rows if row.condition is None]
    return Table(
        "diagnostics",
        "Scores on the diagnostic sets, %",
        "No model was trained on these sets or on their photos.",
        *pivot(
            rows,
            ("dataset", "model"),
            metrics(pairwise_accuracy="pairwise", ties="ties", accuracy="accuracy", auroc="AUROC"),
        ),
    )


def breakdown_table(results: Summaries, part: str) -> Table:
    rows = results.all(f"foil_by_{part}")
    models = [m for m in results.distinct("model", f"foil_by_{part}") if not m.endswith("random2")]
    columns: Columns = {"n": ({}, count)}
    columns |= {model: ({"model": model}, partial(number, digits=0)) for model in models}
    header, body = pivot(rows, ("condition", "metric"), columns)
    title = f"Scores by {'foiled word' if part == 'word' else part}, %"
    reading = "Up to 100, the most frequent first. Intervals are not corrected for their number."
    return Table(f"by_{part}", title, reading, [part, *header[1:]], body, folded=True)


def transfer_table(results: Summaries) -> Table:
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
        *pivot(results.all("transfer"), ("model",), columns),
    )


def similarity_table(results: Summaries) -> Table:
    columns: Columns = {name.upper(): ({"analysis": name}, three_places) for name in ("rsa", "cka")}
    grid = pivot(results.all("rsa") + results.all("cka"), ("model", "versus"), columns)
    reading = "Intervals are by a jackknife over items, and over seeds."
    return Table("similarity", "RSA and CKA, with intervals", reading, *grid, folded=True)


def confidence_table(results: Summaries) -> Table:
    grid = pivot(results.all("confidence"), ("model",), metrics(mean_accuracy="mean accuracy"))
    reading = "The mean of Figure 3c's curve, which the paper calls AUC. It is not ROC AUC."
    return Table("confidence", "Confidence, %", reading, *grid, folded=True)
