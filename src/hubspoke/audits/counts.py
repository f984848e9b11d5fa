"""Counts the photos, items and cut captions of an audit's sets."""

from collections.abc import Iterator, Mapping, Sequence

from hubspoke.audits.skipping import why_skipped
from hubspoke.data.benchmark import Items
from hubspoke.measures.shapes.shape import JUDGED_TEXTS
from hubspoke.models.cuts import first_alike, foils_cut_to_ties
from hubspoke.models.model import ModelInfo
from hubspoke.runs.results import Row
from hubspoke.spokes.tokens import too_long_for


def count_rows(items: Items, models: Mapping[str, ModelInfo]) -> Iterator[Row]:
    """Yields each set's size, and what each model's token limit cuts.

    A foil is counted as cut if what is left of it equals what is left of its true caption.
    """
    cut = {name: too_long_for(model.text_reader, items.texts) for name, model in models.items()}
    alike = {
        name: first_alike(models[name], items)
        for name, too_long in cut.items()
        if too_long is not None and too_long.any()
    }
    for benchmark in items.judged:
        dataset = benchmark.name
        label, photos = Row("datasets", dataset=dataset), set(benchmark.rows["file"])
        shape = benchmark.shape
        texts = items.text_of[items.rows_of(dataset)][shape.main_rows]
        count = len(texts) if shape.asks in JUDGED_TEXTS else len(shape.items)
        yield label._replace(metric="photos", value=len(photos))
        yield label._replace(metric="items", value=count)
        yield label._replace(metric="pairs", value=len(benchmark.shape.pairs[0]))
        if benchmark.shape.official:
            yield label._replace(metric="scored_items", value=len(benchmark.shape.items))
        for name, too_long in cut.items():
            if too_long is not None and not why_skipped(models[name], benchmark):
                count = int(too_long[texts].sum())
                yield label._replace(model=name, metric="cut_captions", value=count, n=len(texts))
                if count:
                    tied = foils_cut_to_ties(items, dataset, alike[name], too_long)
                    tied = tied[shape.main_rows[shape.foiled]]
                    of_foils = label._replace(model=name, metric="cut_foils", n=len(tied))
                    if tied.any():
                        yield of_foils._replace(value=int(tied.sum()))


def count_warnings(counts: Sequence[Row]) -> Iterator[str]:
    for row in counts:
        if row.metric == "cut_captions" and row.value:
            yield f"{row.model} cuts {row.value:,.0f} of {row.n:,} captions short in {row.dataset}."
        if row.metric == "cut_foils":
            yield (
                f"{row.model} reads {row.value:,.0f} of {row.n:,} foils in {row.dataset} as their "
                "true captions, since they differ only beyond its token limit. Its scores count "
                'them as ties, and no "no" rests on them.'
            )
