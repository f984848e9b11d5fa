"""The fourth pre-training task: find a photo's caption among those of other photos."""

import random
from collections.abc import Sequence

from hubspoke.data.records import RetrievalItem
from hubspoke.data.tasks.vqa import CANDIDATES
from hubspoke.files import stream


def matching_items(captions: Sequence[tuple[str, str]], *, seed: int) -> list[RetrievalItem]:
    """One item for each distinct (photo, caption) of a split."""
    distinct = sorted(set(captions))
    of_photo: dict[str, set[str]] = {}
    for photo, caption in distinct:
        of_photo.setdefault(photo, set()).add(caption)
    pool = sorted({caption for _, caption in distinct})
    rng = random.Random(stream("matching", seed))
    items = []
    for photo, caption in distinct:
        drawn = rng.sample(pool, min(len(pool), CANDIDATES + len(of_photo[photo])))
        candidates = [other for other in drawn if other not in of_photo[photo]][: CANDIDATES - 1]
        answer = rng.randint(0, len(candidates))
        candidates.insert(answer, caption)
        items.append(RetrievalItem(photo, caption, tuple(candidates), answer))
    return items
