"""Questions about a photo's boxes, in the manner of VQA."""

import random
from collections import Counter
from collections.abc import Sequence

from hubspoke.data.coco import Scene
from hubspoke.data.derived.nouns import is_countable, one, plural
from hubspoke.data.tasks.vqa import Question


def derive_questions(
    photo: str, scene: Scene, categories: Sequence[str], rng: random.Random
) -> list[Question]:
    """Up to four questions: on presence, number, size and place."""
    if not scene.boxes:
        return []
    counts = Counter(box.category for box in scene.boxes)
    absent = [name for name in categories if name not in scene.categories]
    present = not absent or rng.random() < 0.5
    name = rng.choice(sorted(counts) if present else absent)
    asked = [(f"Is there {one(name)}?", "yes" if present else "no", "is there")]

    if countable := sorted(n for n in counts if n not in scene.uncounted and is_countable(n)):
        name = rng.choice(countable)
        asked.append((f"How many {plural(name)} are there?", str(counts[name]), "how many"))
    largest = max(scene.boxes, key=lambda box: box.area)
    asked.append(("What is the largest object?", largest.category, "what is"))
    if len(counts) > 1:
        side, extreme = rng.choice([("left", min), ("right", max)])
        outermost = extreme(scene.boxes, key=lambda box: box.x)
        asked.append((f"What is furthest to the {side}?", outermost.category, "what is"))
    return [Question(photo, *question) for question in asked]
