"""Some photos of SugarCrepe, with all their pairs."""

import json
import os
import random
from pathlib import Path

DATA = Path(os.environ.get("HUBSPOKE_BENCH_DATA", Path(__file__).parents[2] / "shared/coco-sample"))
PHOTOS = DATA / "val2017"
ABSENT = "not run: set HUBSPOKE_BENCH_DATA to a folder with sugarcrepe/ and val2017/"


def is_present() -> bool:
    return PHOTOS.is_dir() and (DATA / "sugarcrepe").is_dir()


def pairs_of(photos: int) -> dict[str, list[dict[str, str]]]:
    """By set, every pair of that many random photos."""
    sets = {
        path.stem: list(json.loads(path.read_bytes()).values())
        for path in sorted((DATA / "sugarcrepe").glob("*.json"))
    }
    names = sorted({pair["filename"] for pairs in sets.values() for pair in pairs})
    chosen = set(random.Random(0).sample(names, photos))
    kept = {name: [p for p in pairs if p["filename"] in chosen] for name, pairs in sets.items()}
    return {name: pairs for name, pairs in kept.items() if pairs}
