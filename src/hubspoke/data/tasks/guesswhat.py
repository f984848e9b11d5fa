"""Reads GuessWhat?!, in the schema of its first release and in that of 2022."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from hubspoke.data.images.names import photo_key
from hubspoke.data.reading import json_lines, reading
from hubspoke.data.records import RetrievalItem, clipped_box


def read_guesswhat(paths: Sequence[Path]) -> list[RetrievalItem]:
    """One item for each successful game."""
    items = []
    for path in paths:
        with reading(path, "a GuessWhat?! file"):
            items += [item for _, game in json_lines(path) if (item := _item(game))]
    return items


def dialogue_text(turns: Iterable[tuple[str, str]]) -> str:
    """Questions and answers, joined in order."""
    return " ".join(f"{question.strip()} {answer.strip()}" for question, answer in turns)


def _item(game: dict[str, Any]) -> RetrievalItem | None:
    if game["status"] != "success" or not game["qas"]:
        return None
    if "picture" in game:
        image, objects = game["picture"], {int(key): o for key, o in game["objects"].items()}
        turns = [(turn["q"], turn["a"]) for turn in game["qas"]]
    else:
        image, objects = game["image"], {o["id"]: o for o in game["objects"]}
        turns = [(turn["question"], turn["answer"]) for turn in game["qas"]]
    photo, size = photo_key(image["file_name"]), (image["width"], image["height"])
    boxes = {
        number: box
        for number, o in sorted(objects.items())
        if (not o.get("iscrowd") or number == game["object_id"])
        and (box := clipped_box(photo, o["bbox"], size, o["category"]))
    }
    if game["object_id"] not in boxes:
        return None
    answer = list(boxes).index(game["object_id"])
    return RetrievalItem(photo, dialogue_text(turns), tuple(boxes.values()), answer)
