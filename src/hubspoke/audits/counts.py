"""What is counted in an audit's sets."""

from collections.abc import Iterator, Mapping, Sequence

from hubspoke.data.benchmark import Items
from hubspoke.models.model import Model
from hubspoke.runs.results import Row


def count_rows(items: Items, models: Mapping[str, Model]) -> Iterator[Row]:
    """Each set's size, and the captions that are cut."""
    cut = {name: model.too_long(items.texts) for name, model in models.items()}
    for benchmark in items.judged:
        dataset = benchmark.name
        label, photos = Row("datasets", dataset=dataset), set(benchmark.rows["file"])
        texts = items.text_of[items.rows_of(dataset)]
        yield label._replace(metric="photos", value=len(photos))
        yield label._replace(metric="items", value=len(texts))
        yield label._replace(metric="pairs", value=len(benchmark.shape.pairs[0]))
        if benchmark.shape.official:
            yield label._replace(metric="scored_items", value=len(benchmark.shape.items))
        for name, too_long in cut.items():
            if too_long is not None:
                count = int(too_long[texts].sum())
                yield label._replace(model=name, metric="cut_captions", value=count, n=len(texts))


def count_warnings(counts: Sequence[Row]) -> Iterator[str]:
    for row in counts:
        if row.metric == "cut_captions" and row.value:
            yield f"{row.model} cuts {row.value:,.0f} of {row.n:,} captions short in {row.dataset}."
