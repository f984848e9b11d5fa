"""The figures of Shekhar et al. (2019), to set beside a run's."""

from collections.abc import Iterable, Iterator

from hubspoke.runs.results import Row

COMMON_IMAGES = 14_458
COMMON_ITEMS = {"vqa": 43_374, "referit": 104_227, "guesswhat": 35_467}

_TASKS = tuple(COMMON_ITEMS)
# Photos, then items.
_TABLE_1 = {
    **{(task, "train"): (13_058, 27_374) for task in _TASKS},
    **{(task, "validation"): (1_400, 2_942) for task in _TASKS},
    ("foil", "train"): (63_240, 358_182),
    ("foil", "validation"): (13_485, 37_394),
    ("foil", "test"): (20_105, 126_232),
}
_DENSITY = {
    **{("vision", task, "input"): 0.57 for task in _TASKS},
    ("language", "vqa", "input"): 0.26,
    ("language", "referit", "input"): 0.35,
    ("language", "guesswhat", "input"): 0.49,
    ("language", "vqa", "candidates"): 0.93,
    ("vision", "referit", "candidates"): 0.64,
    ("vision", "guesswhat", "candidates"): 0.64,
}
# P@1, mean rank, and P@1 by chance.
_RETRIEVAL = {
    "vqa": (0.14, 2.84, 0.055),
    "referit": (0.12, 3.32, 0.05),
    "guesswhat": (0.08, 4.14, 0.05),
}
_TABLE_2_METRICS = "accuracy", "original_accuracy", "foiled_accuracy"
_TABLE_2 = {
    "random2": (0.4999, 0.00282, 0.9971),
    "random": (0.5379, 0.6533, 0.4225),
    "vqa": (0.5378, 0.6609, 0.4148),
    "referit": (0.5402, 0.6039, 0.4766),
    "guesswhat": (0.5418, 0.5902, 0.4934),
    "fully_foil": (0.6759, 0.8766, 0.4752),
}
_TABLE_3_METRICS = "vision@1", "language@1", "vision@10", "language@10"
_TABLE_3 = {
    "random": (0.829, 0.363, 0.876, 0.365),
    "vqa": (0.638, 0.350, 0.703, 0.386),
    "referit": (0.754, 0.346, 0.780, 0.366),
    "guesswhat": (0.658, 0.329, 0.689, 0.359),
    "fully_foil": (0.171, 0.254, 0.246, 0.291),
}


def beside_the_paper(rows: Iterable[Row]) -> Iterator[Row]:
    """The rows, each with the paper's value where it gives one."""
    published = dict(_published())
    for row in rows:
        yield row._replace(paper=published.get(Row(*row[:8])))


def _published() -> Iterator[tuple[Row, float]]:
    for (dataset, split), counts in _TABLE_1.items():
        for metric, count in zip(("photos", "items"), counts, strict=True):
            yield Row("datasets", dataset=dataset, condition=split, metric=metric), count
    for (spoke, task, role), density in _DENSITY.items():
        yield Row("density", model=spoke, dataset=task, condition=role, metric="cosine"), density
    for task, (precision, rank, chance) in _RETRIEVAL.items():
        yield Row("retrieval", task, dataset=task, metric="p@1"), precision
        yield Row("retrieval", task, dataset=task, metric="mean_rank"), rank
        yield Row("retrieval", "chance", dataset=task, metric="p@1"), chance
    for model, accuracies in _TABLE_2.items():
        for metric, value in zip(_TABLE_2_METRICS, accuracies, strict=True):
            yield Row("foil", model, dataset="foil", metric=metric), value
    for model, overlaps in _TABLE_3.items():
        for metric, value in zip(_TABLE_3_METRICS, overlaps, strict=True):
            label = Row("overlap", model=model, dataset="categories", condition="raw")
            yield label._replace(metric=metric), value
