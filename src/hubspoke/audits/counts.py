"""What is counted in an audit's sets."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from hubspoke.data.benchmark import Items
from hubspoke.models.model import Model
from hubspoke.runs.results import Row


def count_rows(items: Items, models: Mapping[str, Model], seen: set[str] | None) -> Iterator[Row]:
    """Each set's size, its photos among those `seen` in training, and the captions that are cut."""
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
        if seen is not None:
            shared = sum(PurePosixPath(photo).name in seen for photo in photos)
            yield label._replace(metric="seen_photos", value=shared, n=len(photos))
        for name, too_long in cut.items():
            if too_long is not None:
                count = int(too_long[texts].sum())
                yield label._replace(model=name, metric="cut_captions", value=count, n=len(texts))


def count_warnings(counts: Sequence[Row], *, is_drawn: bool) -> Iterator[str]:
    """No model was trained on photos that hubspoke has drawn."""
    for row in counts:
        if row.metric == "cut_captions" and row.value:
            yield f"{row.model} cuts {row.value:,.0f} of {row.n:,} captions short in {row.dataset}."
    seen = [row for row in counts if row.metric == "seen_photos"]
    if not (seen or is_drawn):
        yield "Overlap with the models' training photos is unchecked. Name them with --trained-on."
    for row in seen:
        if row.value:
            yield f"{row.value:,.0f} of the {row.n:,} photos of {row.dataset} were trained on."
