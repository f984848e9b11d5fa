"""Table 1: how large each data set is, and what was left out of it."""

from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from hubspoke.analyses.core.analysis import Analysis, Part
from hubspoke.analyses.core.run_results import RunResults
from hubspoke.data.records import RetrievalSet
from hubspoke.data.splits import SPLITS
from hubspoke.display.table import Cell, Number, Table, count, metrics, whole
from hubspoke.runs.names import FOIL, UNFILTERED
from hubspoke.runs.results import Labels, Row

_ACCOUNT_TITLES = "items read", "items scored", "left out"
_WHAT_AN_ITEM_IS = (
    "An item is a pair, a choice, a two-by-two group, or a caption or question that stands alone."
)


def sizes(tasks: Mapping[str, RetrievalSet], foils: Mapping[str, pl.DataFrame]) -> Iterator[Row]:
    photos = {}
    for name, task in tasks.items():
        photos[name, "train"] = [item.photo for item in task.train]
        photos[name, "validation"] = [item.photo for item in task.validation]
    for name, foil in foils.items():
        for split in SPLITS:
            photos[name, split] = foil.filter(split=split)["photo"].to_list()
    for (name, split), of_split in photos.items():
        if not of_split:
            continue
        label = Row("datasets", dataset=name, condition=split)
        yield label._replace(metric="photos", value=len(set(of_split)))
        yield label._replace(metric="items", value=len(of_split))


def left_out_rows(lost: Mapping[str, Sequence[str]]) -> Iterator[Row]:
    """Counts what each set has lost. `lost` has the unusable photo of each of its lost rows."""
    for name, photos in lost.items():
        if photos:
            yield Row("left_out", dataset=name, metric="photos", value=len(set(photos)))
            yield Row("left_out", dataset=name, metric="items", value=len(photos))


def kept_swaps(kept: Sequence[tuple[str, int, int]]) -> Iterator[Row]:
    """What the filter kept of each category's possible swaps."""
    for word, possible, left in kept:
        yield Row(
            "foil_filter", dataset=FOIL, condition=word, metric="kept", value=left, n=possible
        )


def _show(run: RunResults) -> Iterator[Part]:
    yield _sizes_table(run) if run.is_study else _sets_table(run)
    if run.is_study:
        yield _accounts_table(run)
    yield _left_out_table(run)
    yield _kept_table(run)


def _sizes_table(run: RunResults) -> Table:
    derived = run.manifest["derived"]
    header, rows = run.pivot(
        run.results.all("datasets"),
        ("dataset", "condition"),
        metrics(whole, photos="photos", items="items"),
    )
    for row in rows:
        source = "derived" if (FOIL if row[0] == UNFILTERED else row[0]) in derived else "given"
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
        is_in_paper=True,
    )


def _kept_table(run: RunResults) -> Table:
    rows: list[list[Cell]] = [
        [str(row.condition), count(row), whole(row), Number(f"{100 * row.value / row.n:.0f}")]
        for row in run.results.all("foil_filter")
        if row.value is not None and row.n
    ]
    reading = "A swap is dropped where the words around the noun give it away."
    header = ["true word", "possible swaps", "kept", "%"]
    return Table(
        "kept", "What the filter kept of each category", reading, header, rows, folded=True
    )


def _sets_table(run: RunResults) -> Table:
    columns = metrics(
        whole,
        photos="photos",
        items="captions",
        pairs="pairs",
        scored_items="items",
    )
    for row in run.results.all("datasets", metric="seen_photos"):
        title = f"trained on by {row.model}" if row.model else "trained on"
        columns[title] = {"metric": row.metric, "model": row.model}, whole
    for row in run.results.all("datasets", metric="cut_captions"):
        columns[f"cut by {row.model}"] = {"metric": row.metric, "model": row.model}, whole
    for row in run.results.all("datasets", metric="cut_foils"):
        title = f"foils that {row.model} cuts to their true caption"
        columns[title] = {"metric": row.metric, "model": row.model}, whole
    if accounts := _accounts(run):
        del columns["items"]
    header, rows = run.pivot(run.results.all("datasets"), ("dataset",), columns)
    if accounts:
        header += _ACCOUNT_TITLES
        rows = [[*row, *accounts[str(row[0])]] for row in rows]
    reading = f"{_WHAT_AN_ITEM_IS} A caption is cut where it is longer than a model's limit."
    return Table("sets", "The sets", reading, header, rows)


def _accounts_table(run: RunResults) -> Table:
    rows: list[list[Cell]] = [[name, *cells] for name, cells in _accounts(run).items()]
    header = ["data set", *_ACCOUNT_TITLES]
    return Table("accounts", "The items that were scored", _WHAT_AN_ITEM_IS, header, rows)


def _accounts(run: RunResults) -> dict[str, list[Cell]]:
    """The cells under `_ACCOUNT_TITLES`, for each set whose card has them."""
    return {
        card.name: [
            Number(f"{card.items_read:,}"),
            Number(f"{card.items_scored:,}"),
            "; ".join(f"{n:,} {reason}" for reason, n in card.items_left_out.items()) or "none",
        ]
        for card in run.cards.sets
        if card.items_read is not None
    }


def _left_out_table(run: RunResults) -> Table:
    return Table(
        "left_out",
        "Left out, as their photos are missing or damaged",
        "A photo goes with all its items, so pairs and matched sets stay whole. Where foils are "
        "derived, an item is a possible swap.",
        *run.pivot(
            run.results.all("left_out"),
            ("dataset",),
            metrics(whole, photos="photos", items="items"),
        ),
    )


ANALYSIS = Analysis(
    "datasets",
    labels=Labels(
        ("datasets", "left_out", "foil_filter"),
        metrics=(
            "photos",
            "items",
            "pairs",
            "scored_items",
            "seen_photos",
            "cut_captions",
            "cut_foils",
            "kept",
        ),
        conditions=SPLITS,
    ),
    measure=lambda outputs: outputs.counts,
    show=_show,
)
