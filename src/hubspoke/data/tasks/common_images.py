"""The common-image data sets of the paper's section 5."""

import random
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from hubspoke.data.derived.nouns import plural
from hubspoke.data.images.names import portable_name
from hubspoke.data.records import Box, RetrievalItem, by_photo
from hubspoke.errors import InputError
from hubspoke.files import stream

_SAME_OBJECT = 0.9


def common_photos(photos: Mapping[str, Collection[str]]) -> set[str]:
    """The photos that every task has."""
    common = set.intersection(*map(set, photos.values()))
    if not common:
        counts = ", ".join(f"{task} has {len(set(names)):,}" for task, names in photos.items())
        raise InputError(
            f"No photo is in every pre-training task ({counts}). Use files about the same photos, "
            "remove a task's files to have it derived, or set data.common_images = false."
        )
    return common


def take_candidates(
    referit: Sequence[RetrievalItem], guesswhat: Sequence[RetrievalItem]
) -> list[RetrievalItem]:
    """Gives each expression the candidates of GuessWhat for its photo, where there are any."""
    lists = {item.photo: item.candidates for item in reversed(guesswhat)}
    taken = []
    for item in referit:
        boxes = [box for box in lists.get(item.photo, item.candidates) if isinstance(box, Box)]
        assert isinstance(item.target, Box)
        nearest = max(boxes, key=item.target.overlap)
        if nearest.overlap(item.target) < _SAME_OBJECT:
            boxes.append(nearest := item.target)
        taken.append(replace(item, candidates=tuple(boxes), answer=boxes.index(nearest)))
    return taken


def match(
    tasks: Mapping[str, Sequence[RetrievalItem]], *, seed: int
) -> dict[str, list[RetrievalItem]]:
    """The same photos in each task, each with as many items, about the same objects if possible."""
    grouped = {task: by_photo(items) for task, items in tasks.items()}
    matched: dict[str, list[RetrievalItem]] = {task: [] for task in tasks}
    for photo in sorted(common_photos(grouped)):
        rng = random.Random(stream("common images", seed, portable_name(photo)))
        pools = {
            task: rng.sample(items[photo], len(items[photo])) for task, items in grouped.items()
        }
        for task, items in _match_photo(pools).items():
            matched[task] += items
    return matched


def _match_photo(pools: dict[str, list[RetrievalItem]]) -> dict[str, list[RetrievalItem]]:
    chosen: dict[str, list[RetrievalItem]] = {task: [] for task in pools}

    def choose(task: str, item: RetrievalItem) -> None:
        pools[task].remove(item)
        chosen[task].append(item)

    # Step 1: the fewest items that any task has for this photo.
    k = min(map(len, pools.values()))
    # Step 2: up to k descriptions and dialogues about the same object.
    targets: list[Box] = []
    for description in list(pools.get("referit", [])):
        dialogue = next((d for d in pools.get("guesswhat", []) if _same(d, description)), None)
        if dialogue and len(targets) < k:
            assert isinstance(dialogue.target, Box)
            targets.append(dialogue.target)
            choose("referit", description)
            choose("guesswhat", dialogue)
    # Step 3: questions that mention one of those objects, or whose answer does.
    for target in targets:
        if question := next((q for q in pools.get("vqa", []) if _mentions(q, target)), None):
            choose("vqa", question)
    # Step 4: random items until each task has k.
    return {task: items + pools[task][: k - len(items)] for task, items in chosen.items()}


def _same(a: RetrievalItem, b: RetrievalItem) -> bool:
    assert isinstance(a.target, Box)
    assert isinstance(b.target, Box)
    return a.target.overlap(b.target) >= _SAME_OBJECT


def _mentions(question: RetrievalItem, target: Box) -> bool:
    names = "|".join(map(re.escape, (target.category, plural(target.category))))
    return bool(re.search(rf"\b({names})\b", f"{question.text} {question.target}", re.IGNORECASE))
