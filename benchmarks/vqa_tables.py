"""Tables of multiple choice and of open questions, from the VQA questions of the COCO sample.

`python -m benchmarks.vqa_tables FOLDER` saves them as choice.csv and open.csv.
"""

import random
import sys
from collections import defaultdict
from pathlib import Path

import polars as pl

from benchmarks.sugarcrepe import DATA
from hubspoke.data.images.names import coco_key
from hubspoke.data.tasks.vqa import read_vqa
from hubspoke.measures.short_answers import normalised

FOLDERS = [DATA / "val2017", DATA / "val2014"]
QUESTIONS = 100
_FEWEST_ANSWERS = 8


def choice_table(count: int = QUESTIONS, *, of_a_photo: int = 1) -> pl.DataFrame:
    """That many questions of each photo, none of which takes a yes or a no.

    The wrong options are people's answers to other questions that start with the same three words.
    Nobody has checked that they are wrong.
    """
    files = [[next((DATA / "vqa").glob(f"*{kind}.json"))] for kind in ("questions", "annotations")]
    questions = [q for q in read_vqa(*files, coco_key) if q.answer not in ("yes", "no")]
    alike, by_photo, rng = defaultdict(list), defaultdict(list), random.Random(0)
    for question in questions:
        alike[tuple(question.text.lower().split()[:3])].append(question.answer)
    for question in rng.sample(questions, len(questions)):
        others = alike[tuple(question.text.lower().split()[:3])]
        if len(set(others)) < _FEWEST_ANSWERS:
            continue
        distinct = {normalised(question.answer): question.answer}
        while len(distinct) < 4:
            distinct.setdefault(normalised(other := rng.choice(others)), other)
        options = rng.sample(list(distinct.values()), 4)
        row = {"image": question.photo, "question": question.text}
        row |= dict(zip("ABCD", options, strict=True))
        by_photo[question.photo].append(row | {"answer": "ABCD"[options.index(question.answer)]})
    enough = (rows[:of_a_photo] for rows in by_photo.values() if len(rows) >= of_a_photo)
    return pl.DataFrame([row for rows in enough for row in rows][:count])


def open_table() -> pl.DataFrame:
    """The same questions with no options. The sample has only each one's commonest answer."""
    rows = choice_table().to_dicts()
    return pl.DataFrame(row | {"answer": row[row["answer"]]} for row in rows).drop(*"ABCD")


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    choice_table().write_csv(folder / "choice.csv")
    open_table().write_csv(folder / "open.csv")
