"""Reads RefCOCO, RefCOCO+ and RefCOCOg."""

import pickle
from pathlib import Path
from typing import NoReturn

from hubspoke.data.coco import read_boxes
from hubspoke.data.reading import reading
from hubspoke.data.records import RetrievalItem
from hubspoke.errors import InputError


class _DataOnly(pickle.Unpickler):
    """Loads lists, dicts, numbers and strings, and so runs no code."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it asks for the code {module}.{name}")


def read_refcoco(refs: Path, instances: Path) -> list[RetrievalItem]:
    """One item for each expression. Its candidates are the boxes of its photo."""
    by_id, boxes = read_boxes(instances)
    items = []
    with reading(refs, "a RefCOCO refs file", limit=10**9), refs.open("rb") as file:
        for ref in _DataOnly(file, encoding="latin1").load():
            if ref["ann_id"] not in by_id:
                raise InputError(
                    f"{refs}: annotation {ref['ann_id']} has no box in {instances}. "
                    "Use the instances.json that came with this file."
                )
            target = by_id[ref["ann_id"]]
            candidates = tuple(boxes[target.photo])
            items += [
                RetrievalItem(target.photo, sentence["sent"], candidates, candidates.index(target))
                for sentence in ref["sentences"]
            ]
    return items
